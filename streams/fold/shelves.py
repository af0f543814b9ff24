"""Each object as a shape last saw it, up to the cursor: for when that shape takes the lead. See `overlap`.

A watcher logs no version that leaves its own fields as they were, so two shapes log different versions of one object.
Once a shape has been read up to the cursor, its last version of an object still holds there, whatever its rv.
What the two have in common has been counted by then, so the one replaces the other and counts nothing.
"""

from collections.abc import Mapping
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import msgspec

from streams.api.system import AnyKind, Context
from streams.fold.objects import Entry, Objects
from streams.sequence.records import ListStart, Source

if TYPE_CHECKING:
    from streams.fold.shard import Shard

# A shelf is kept only for a watcher that may still be there to use it.
_PATIENCE_MS = 15 * 60_000

Shelf = dict[str, Entry[Any]]


@lru_cache(maxsize=256)
def unanswered(kind: AnyKind, kept: tuple[str, ...]) -> frozenset[int]:
    """The facts of a user's kind name the metrics that the fields leave unknown, whatever the object."""
    facts = kind.read(kind.decode(msgspec.Raw(b"{}")), Context(lambda tally, group: {}, kept=kept or None))
    return frozenset(getattr(facts, "unknown", ()))


def answers_more(kind: AnyKind, kept: tuple[str, ...], other: tuple[str, ...]) -> bool:
    """Whether the first fields serve all the metrics that the others do, and more."""
    return unanswered(kind, kept) < unanswered(kind, other)


def add(shard: "Shard", source: Source, shape: str, versions: Mapping[str, Entry[Any]]) -> None:
    """The versions are from before the cursor."""
    objects, kept = shard.objects_of(source.kind), source.shapes[shape]
    is_wanted = shape == source.shape or answers_more(objects.kind, kept, tuple(source.kept))
    shelf = shard.shelves.setdefault((source.kind, source.scope, shape), {})
    source.heard[shape] = shard.clock.now
    for name, entry in versions.items():
        held = objects.entries.get(name)
        if held and held.uid == entry.uid and (name not in shelf or shelf[name].rv < entry.rv):
            entry.kept, shelf[name] = kept, entry
            # An earlier version than the one held must wait for `catch_up`: its successor may be on the way.
            if is_wanted and entry.rv >= held.rv:
                _replace(objects, source, name, entry)


def add_list(shard: "Shard", source: Source, start: ListStart, versions: Mapping[str, Entry[Any]]) -> None:
    if start.rv > source.spent.get(start.shape, 0):
        add(shard, source, start.shape, versions)


def catch_up(shard: "Shard", source: Source) -> None:
    """The leader has been read up to the cursor."""
    if source.behind:
        source.behind = False
        for name, entry in shard.shelves.pop((source.kind, source.scope, source.shape), {}).items():
            _replace(shard.objects_of(source.kind), source, name, entry)


def prune(shard: "Shard", source: Source) -> None:
    for shape, heard in list(source.heard.items()):
        key = source.kind, source.scope, shape
        if shape != source.shape and heard < shard.clock.now - _PATIENCE_MS:
            del source.heard[shape]
            versions = [entry.rv for entry in shard.shelves.pop(key, {}).values()]
            source.spent[shape] = max([source.spent.get(shape, 0), *versions])
        elif shelf := shard.shelves.get(key):
            for name in shelf.keys() - shard.objects_of(source.kind).entries.keys():
                del shelf[name]


def refresh(objects: Objects, source: Source, name: str, again: Entry[Any]) -> bool:
    """`Objects.refresh`, for the leader's reading."""
    held = objects.entries.get(name)
    if held and (held.uid, held.rv) == (again.uid, again.rv) and _stays(objects, source, held, tuple(source.kept)):
        return True
    return objects.refresh(name, again)


def _replace(objects: Objects, source: Source, name: str, entry: Entry[Any]) -> None:
    held, leading = objects.entries.get(name), tuple(source.kept)
    if held is None or held.uid != entry.uid or _stays(objects, source, held, entry.kept):
        return
    if entry.rv > held.rv or entry.kept != (held.kept or leading):
        kept = () if entry.kept == leading else entry.kept
        objects.put(name, msgspec.structs.replace(entry, rv=max(entry.rv, held.rv), kept=kept), counted=False)


def _stays(objects: Objects, source: Source, held: Entry[Any], kept: tuple[str, ...]) -> bool:
    """An object keeps the fields of a leader that may come back, however late, and would not log it again."""
    return source.lapsed and bool(held.kept) and answers_more(objects.kind, held.kept, kept)
