"""Lists. One takes effect at its end, and only if it is whole."""

from typing import TYPE_CHECKING, Any, Generic

import msgspec

from streams.api.system import F
from streams.fold import overlap, scopes, shelves
from streams.fold.objects import Entry
from streams.sequence import records
from streams.sequence.records import ListStart, Source

if TYPE_CHECKING:
    from streams.fold.shard import Shard

# A list that gets no record for this long has lost its watcher.
LIST_PATIENCE_MS = 15 * 60_000


class OpenList(msgspec.Struct, Generic[F]):
    start: ListStart
    touched: int
    changed: dict[str, Entry[F]] = {}
    unchanged: set[str] = set()
    old: set[str] = set()  # see `Listed.old`


def begin(shard: "Shard", record: ListStart) -> None:
    shard.lists.setdefault(record.list, OpenList(record, shard.clock.now))


def add_changed(shard: "Shard", record: records.Listed) -> None:
    listing = shard.lists.get(record.list)
    if listing and listing.start.kind == record.kind:
        shard.context.live, shard.context.kept = 0, listing.start.kept or None
        listing.changed[record.name] = shard.objects_of(record.kind).read(record)
        if record.old:
            listing.old.add(record.name)
        listing.touched = shard.clock.now


def add_unchanged(shard: "Shard", record: records.Unchanged) -> None:
    if listing := shard.lists.get(record.list):
        listing.unchanged.update(record.names)
        listing.touched = shard.clock.now


def end(shard: "Shard", record: records.ListEnd) -> None:
    listing = shard.lists.get(record.list)
    # After a failed delivery the watcher sends the missing records again, and the end marker too.
    if listing is None or len(listing.changed) + len(listing.unchanged) != record.count:
        return
    start = shard.lists.pop(record.list).start
    source = scopes.source_of_list(shard, start)
    if start.list == source.last_list or start.epoch < source.first_epoch:
        return
    restored = start.restores >= max(source.first_epoch, 1)
    if start.shape:
        source.shapes[start.shape] = start.kept
        if not restored and overlap.must_wait(shard, source, start):
            shard.lists[record.list] = listing
            overlap.put_by(shard, source, overlap.Waiting(start.shape, start.rv, record))
            return
    if start.prev > (source.cursor or 0):
        return  # It leaves out bodies that this fold never got.
    if restored:
        # Another watcher may have noticed the same restore a little earlier: let its epoch in too.
        source.first_epoch = max(start.restores + 1, start.epoch - 60_000)
    elif overlap.begins_afresh(start, source) and start.rv != source.cursor:
        # It cannot know that it missed changes, or that the cluster went back in time meanwhile.
        start = listing.start = msgspec.structs.replace(start, gap=True)
        if restored := start.rv < (source.cursor or 0):
            source.first_epoch = source.current + 1
    if restored:
        scopes.forget_shapes(shard, source)
    _take(shard, source, listing, restored=restored)
    source.last_list = start.list


def expire(shard: "Shard") -> None:
    put_by = (each.record for waiting in shard.waiting.values() for each in waiting)
    whole = {each.list for each in put_by if isinstance(each, records.ListEnd)}
    since = shard.clock.now - LIST_PATIENCE_MS
    shard.lists = {key: each for key, each in shard.lists.items() if key in whole or each.touched > since}


def _take(shard: "Shard", source: Source, listing: OpenList[Any], *, restored: bool) -> None:
    start, objects = listing.start, shard.objects_of(source.kind)
    if start.absence and not restored and start.rv < (source.cursor or 0):
        return
    if start.absence == "unknown" and scopes.names_in(start.scope, objects):
        source.cursor, source.hidden = start.rv, True
        return
    overlap.lead(shard, source, start.shape, start.kept)
    shard.context.live, shard.context.kept = 0, start.kept or None
    if restored or start.rv >= (source.cursor or 0):
        _take_news(shard, source, listing)
    elif source.behind:
        shelves.add_list(shard, source, start, listing.changed)
    else:
        for name, entry in listing.changed.items():
            shelves.refresh(objects, source, name, entry)
    scopes.narrow(shard, start)


def _take_news(shard: "Shard", source: Source, listing: OpenList[Any]) -> None:
    start, objects, baseline = listing.start, shard.objects_of(source.kind), source.cursor is None
    if (start.gap or source.hidden) and not baseline:
        source.gaps += 1
        if shard.observer:
            shard.observer.gap(shard, source, source.current)
    for name in scopes.names_in(start.scope, objects):
        if name not in listing.unchanged and name not in listing.changed:
            objects.drop(name, counted=start.absence != "moved")
    # In the order of their last writes, which is the nearest there is to the order of events.
    for name, entry in sorted(listing.changed.items(), key=lambda item: item[1].rv):
        if not shelves.refresh(objects, source, name, entry):
            objects.put(name, entry, counted=True, baseline=baseline or name in listing.old)
    shelves.catch_up(shard, source)  # for the objects that came without a body
    source.cursor, source.hidden = start.rv, False
    source.current = max(source.current, start.time)
    shard.mark_known(objects)
