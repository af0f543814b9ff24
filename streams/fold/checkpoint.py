"""A state as bytes, and back. Only the rules that wrote a checkpoint ever read it; other rules fold the log again."""

from collections.abc import Mapping
from typing import Any, Literal

import msgspec

from streams.api.system import System
from streams.engine.objects import Invalid
from streams.fold.shard import Observer, Shard
from streams.fold.snapshot import accumulated
from streams.fold.state import Damage, State
from streams.sequence.records import Accumulated
from streams.sequence.sequencer import SavedSequencer


class SavedFacts(msgspec.Struct):
    guest: str
    kind: str
    # One item for each of the sequencer's objects of this kind, in their order, so that no name is held twice.
    facts: msgspec.Raw
    invalid: list[Invalid] = []


class SavedShard(msgspec.Struct):
    system: str
    cluster: str
    sequencer: SavedSequencer
    facts: list[SavedFacts]
    accumulated: list[Accumulated]


class Checkpoint(msgspec.Struct):
    v: Literal[2]
    shards: list[SavedShard]
    damage: list[Damage]


def dump(state: State) -> bytes:
    shards = [_save(shard) for shard in state.shards.values()]
    return msgspec.json.encode(Checkpoint(2, shards, list(state.damage.values())))


def load(
    data: bytes, systems: Mapping[str, System], observer: Observer | None = None, *, keep_objects: bool = False
) -> State:
    checkpoint = msgspec.json.decode(data, type=Checkpoint)
    state = State(systems, observer, keep_objects=keep_objects)
    state.damage = {(each.system, each.partition): each for each in checkpoint.damage}
    for saved in checkpoint.shards:
        _restore(state.shard(saved.system, saved.cluster), saved)
    return state


def _save(shard: Shard) -> SavedShard:
    facts = [
        SavedFacts(
            engine.id,
            kind,
            msgspec.Raw(msgspec.json.encode(list(map(objects.facts.get, names)))),
            list(objects.invalid.values()),
        )
        for engine in shard.engines.values()
        for kind, names in shard.sequencer.objects.items()
        if (objects := engine.objects.get(kind))
    ]
    return SavedShard(shard.system.name, shard.cluster, shard.sequencer.save(), facts, list(accumulated(shard)))


def _restore(shard: Shard, saved: SavedShard) -> None:
    shard.sequencer.restore(saved.sequencer)
    shard.advance()
    for each in saved.facts:
        objects = shard.engines[each.guest].objects_of(each.kind)
        assert objects
        facts_type: Any = objects.kind.facts
        facts = msgspec.json.decode(each.facts, type=list[facts_type | None])
        objects.restore(zip(shard.sequencer.objects[each.kind], facts, strict=True))
        objects.invalid = {invalid[:2]: invalid for invalid in each.invalid}
    for record in saved.accumulated:
        shard.load_totals(record)
