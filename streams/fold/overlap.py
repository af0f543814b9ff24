"""Watchers that keep different fields of one kind, as in a rolling update of the configuration.

A version can be compared only with one that has the same fields, so one *shape* leads each stream, and the
records of the others wait. They are folded if the leader ends, so that nothing that they observed is lost.
Of those that the leader passes, `shelves` keeps each object's last.
"""

from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from streams.fold import scopes, shelves
from streams.sequence import records
from streams.sequence.records import Heartbeat, ListEnd, ListStart, Source, SourceStatus

if TYPE_CHECKING:
    from streams.fold.shard import Shard

# A stream that has not been current for three heartbeats has lost its watcher.
_WATCHER_PATIENCE_MS = 45_000
# When one watcher has stopped, another of its shape would be heard within this time.
_STOPPED_PATIENCE_MS = 20_000
# A watcher that cannot watch succeeds only a leader that has long said nothing at all, so that its trouble is shown.
_SILENT_PATIENCE_MS = 120_000

AnyEvent = records.Added | records.Modified | records.Deleted


class Waiting(msgspec.Struct, array_like=True):
    """A record of a shape that does not lead. A heartbeat has only that stream's status; a list stays open."""

    shape: str
    rv: int
    record: AnyEvent | ListEnd | Heartbeat


def admit(shard: "Shard", source: Source, record: AnyEvent) -> bool:
    """For an event of a shape that does not lead, or has only just begun to: whether it goes on to the cursor rule."""
    shape, cursor = record.shape, source.cursor or 0
    if shape not in source.shapes:
        return False
    if record.waits and shape != source.shape:
        if shard.restoring:
            _waiting(shard, source).append(Waiting(shape, record.rv, record))
        return False
    continues = record.prev <= cursor < record.rv
    if continues and (shape == source.shape or _outranks(shard, source, shape)):
        lead(shard, source, shape, source.shapes[shape])
        shelves.catch_up(shard, source)
        return True
    if shape != source.shape or record.rv <= cursor:
        # A copy, or the body would hold on to all that was read with it.
        put_by(shard, source, Waiting(shape, record.rv, replace(record, object=record.object.copy())))
    return False


def hear_rival(shard: "Shard", source: Source, record: Heartbeat, status: SourceStatus) -> None:
    shape, cursor, is_watching = status.shape, source.cursor or 0, status.state == "watching"
    source.heard[shape] = shard.clock.now
    has_caught_up = status.rv > cursor or (is_watching and status.rv == cursor)
    if has_caught_up and status.prev <= cursor and _outranks(shard, source, shape):
        lead(shard, source, shape, source.shapes[shape])
        shard.take_status(source, status)
    elif not is_watching and record.time > source.reported + _SILENT_PATIENCE_MS:
        lead(shard, source, shape, source.shapes[shape], lapsed=source.state != "stopped")
        shard.take_status(source, status)
    elif is_watching or status.rv > status.prev:  # Any other would say the same for as long as its trouble lasts.
        _waiting(shard, source).append(Waiting(shape, status.rv, replace(record, sources=(status,))))
        if is_watching and _leader_has_ended(source, _waiting(shard, source), record.time):
            lead(shard, source, shape, source.shapes[shape], lapsed=source.state != "stopped")


def restore_statuses(shard: "Shard", record: Heartbeat) -> None:
    for status in record.sources if shard.restoring else ():
        if (source := shard.sources.get((status.kind, status.scope))) and status.shape in source.shapes:
            _waiting(shard, source).append(Waiting(status.shape, status.rv, replace(record, sources=(status,))))


def must_wait(shard: "Shard", source: Source, start: ListStart) -> bool:
    """A list takes the lead, unless a leader that may still run has the fields for more of the metrics."""
    if source.shape in ("", start.shape):
        return False
    if start.prev > (source.cursor or 0):
        return True  # It builds on records that wait.
    if source.state == "stopped" or begins_afresh(start, source):
        return False
    return shelves.answers_more(shard.objects_of(start.kind).kind, tuple(source.kept), start.kept)


def begins_afresh(start: ListStart, source: Source) -> bool:
    """Whether a watcher without a position, as on a log published from a backup, has taken over from one that ended."""
    patience = 0 if source.state == "stopped" else _WATCHER_PATIENCE_MS
    return not start.restores and 0 < source.current < start.epoch - patience


def lead(shard: "Shard", source: Source, shape: str, kept: tuple[str, ...], *, lapsed: bool = False) -> None:
    """Give a shape the lead, and fold what it has logged meanwhile."""
    last_shape, last_kept = source.shape, tuple(source.kept)
    source.kept = {field: source.kept.get(field, shard.clock.now) for field in kept}
    if shape == last_shape:
        return
    if last_shape and not source.behind:
        source.spent[last_shape] = source.cursor or 0
    source.shape, source.lapsed, source.behind = shape, lapsed, bool(shape)
    objects = shard.objects_of(source.kind)
    held = {name: objects.entries[name] for name in scopes.names_in(source.scope, objects)}
    for entry in held.values():
        # Until they are read again, the objects have the last leader's fields, and a snapshot must say so.
        entry.kept = entry.kept or last_kept
    loses_metrics = shelves.unanswered(objects.kind, kept) - shelves.unanswered(objects.kind, last_kept)
    if loses_metrics and last_shape in source.shapes:
        shelves.add(shard, source, last_shape, {name: each for name, each in held.items() if each.kept == last_kept})
    for each in shard.waiting.pop((source.kind, source.scope), ()):
        if each.shape != shape:
            _waiting(shard, source).append(each)
        elif isinstance(each.record, Heartbeat):
            shard.take_status(source, each.record.sources[0])
        else:
            shard.overdue = each.record
            shard.apply(each.record)
            shard.overdue = None


def put_by(shard: "Shard", source: Source, each: Waiting) -> None:
    record = each.record
    if each.rv > (source.cursor or 0):
        _waiting(shard, source).append(each)
    elif isinstance(record, records.Added | records.Modified) and each.rv > source.spent.get(each.shape, 0):
        shard.context.live, shard.context.kept = 0, source.shapes.get(each.shape)
        shelves.add(shard, source, each.shape, {record.name: shard.objects_of(source.kind).read(record)})
    elif isinstance(record, ListEnd) and (listing := shard.lists.pop(record.list, None)):
        shelves.add_list(shard, source, listing.start, listing.changed)
        scopes.narrow(shard, listing.start)


def tidy(shard: "Shard", source: Source) -> None:
    """Let go of the records that the leader has passed."""
    for each in shard.waiting.pop((source.kind, source.scope), ()):
        put_by(shard, source, each)
    shelves.prune(shard, source)


def _waiting(shard: "Shard", source: Source) -> list[Waiting]:
    return shard.waiting.setdefault((source.kind, source.scope), [])


def _outranks(shard: "Shard", source: Source, shape: str) -> bool:
    kind = shard.objects_of(source.kind).kind
    return not source.shape or shelves.answers_more(kind, source.shapes[shape], tuple(source.kept))


def _leader_has_ended(source: Source, waiting: list[Waiting], time: int) -> bool:
    """After an outage no watcher is current, so the leader also gets time to catch up with what waits."""
    if source.state == "stopped":
        return time > source.reported + _STOPPED_PATIENCE_MS
    ahead = (each for each in waiting if each.rv > (source.cursor or 0) or each.record.time > source.reported)
    since = min((each.record.time for each in ahead), default=time)
    return time > max(since, source.current) + _WATCHER_PATIENCE_MS
