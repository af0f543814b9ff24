"""A state as bytes, and back. Only the rules that wrote a checkpoint ever read it: it is part of their generation."""

from collections.abc import Mapping
from typing import Any, Literal

import msgspec

from streams.api.system import System
from streams.fold.lists import OpenList
from streams.fold.objects import Entry
from streams.fold.overlap import Waiting
from streams.fold.restoring import load_series
from streams.fold.shard import Shard
from streams.fold.snapshot import accumulated
from streams.fold.state import Damage, State
from streams.sequence.records import FORMAT, Accumulated, Source


class SavedKind(msgspec.Struct):
    known: bool
    entries: msgspec.Raw  # name -> Entry; the type of its facts depends on the kind
    lists: msgspec.Raw  # those that are still open
    shelves: msgspec.Raw  # a list of (scope, shape, name -> Entry)


class SavedShard(msgspec.Struct):
    system: str
    cluster: str
    time: int
    restoring: bool
    sources: list[Source]
    kinds: dict[str, SavedKind]
    buried: dict[str, dict[str, int]]
    accumulated: list[Accumulated]
    waiting: list[tuple[tuple[str, str], list[Waiting]]] = []


class Checkpoint(msgspec.Struct):
    v: Literal[1]
    shards: list[SavedShard]
    damage: list[Damage]


def dump(state: State) -> bytes:
    shards = [_save(shard) for shard in state.shards.values()]
    return msgspec.json.encode(Checkpoint(FORMAT, shards, list(state.damage.values())))


def load(data: bytes, systems: Mapping[str, System]) -> State:
    checkpoint = msgspec.json.decode(data, type=Checkpoint)
    state = State(systems)
    state.damage = {(each.system, each.partition): each for each in checkpoint.damage}
    for saved in checkpoint.shards:
        _restore(state.shard(saved.system, saved.cluster), saved)
    return state


def _save(shard: Shard) -> SavedShard:
    for listing in shard.lists.values():
        shard.objects_of(listing.start.kind)
    kinds = {
        kind: SavedKind(
            objects.known,
            _raw(objects.entries),
            _raw([listing for listing in shard.lists.values() if listing.start.kind == kind]),
            _raw([(scope, shape, shelf) for (of, scope, shape), shelf in shard.shelves.items() if of == kind]),
        )
        for kind, objects in shard.objects.items()
    }
    return SavedShard(
        shard.system.name,
        shard.cluster,
        shard.clock.now,
        shard.restoring,
        list(shard.sources.values()),
        kinds,
        shard.buried,
        list(accumulated(shard)),
        list(shard.waiting.items()),
    )


def _restore(shard: Shard, saved: SavedShard) -> None:
    shard.advance(saved.time)
    shard.restoring, shard.buried = saved.restoring, saved.buried
    shard.sources = {(source.kind, source.scope): source for source in saved.sources}
    shard.waiting = dict(saved.waiting)
    entry_type: Any = Entry
    list_type: Any = OpenList
    for kind, held in saved.kinds.items():
        objects = shard.objects_of(kind)
        if held.known:
            shard.mark_known(objects)
        facts = objects.kind.facts
        entries_type: Any = dict[str, entry_type[facts]]
        for name, entry in msgspec.json.decode(held.entries, type=entries_type).items():
            objects.put(name, entry, counted=False)
        for listing in msgspec.json.decode(held.lists, type=list[list_type[facts]]):
            shard.lists[listing.start.list] = listing
        for scope, shape, shelf in msgspec.json.decode(held.shelves, type=list[tuple[str, str, entries_type]]):
            shard.shelves[kind, scope, shape] = shelf
    for record in saved.accumulated:
        load_series(shard, record)


def _raw(value: object) -> msgspec.Raw:
    return msgspec.Raw(msgspec.json.encode(value))
