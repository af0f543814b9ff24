"""Watchers that keep different fields of one kind, as in a rolling update of the configuration.

A version can be compared only with one that has the same fields, so one *shape* leads each stream, and the
records of the others wait. They are folded if the leader ends, so that nothing that they observed is lost.
"""

from functools import lru_cache

import msgspec

from streams.fold import records
from streams.fold.records import Source
from streams.fold.system import AnyKind, Context

# A stream that has not been current for three heartbeats has lost its watcher.
WATCHER_PATIENCE_MS = 45_000
# When one watcher has stopped, another of its shape would be heard within this time.
_STOPPED_PATIENCE_MS = 20_000
# What the leader has passed is kept only for a watcher that may still be there to succeed it.
_RIVAL_PATIENCE_MS = 15 * 60_000

Deferred = records.Added | records.Modified | records.Deleted | records.ListEnd | records.Heartbeat


class Waiting(msgspec.Struct, array_like=True):
    """A record of a shape that does not lead. A heartbeat has only that stream's status; a list stays open."""

    shape: str
    rv: int
    record: Deferred


def answers_more(kind: AnyKind, kept: tuple[str, ...], other: tuple[str, ...]) -> bool:
    """Whether the first fields serve all the metrics that the others do, and more."""
    return _unknown(kind, kept) < _unknown(kind, other)


@lru_cache(maxsize=256)
def _unknown(kind: AnyKind, kept: tuple[str, ...]) -> frozenset[int]:
    """The facts of a user's kind name the metrics that the fields leave unknown, whatever the object."""
    facts = kind.read(kind.decode(msgspec.Raw(b"{}")), Context(lambda tally, group: {}, kept=kept or None))
    return frozenset(getattr(facts, "unknown", ()))


def leader_has_ended(source: Source, waiting: list[Waiting], time: int) -> bool:
    """After an outage no watcher is current, so the leader also gets time to catch up with what waits."""
    if source.state == "stopped":
        return time > source.reported + _STOPPED_PATIENCE_MS
    ahead = (each for each in waiting if each.rv > (source.cursor or 0) or each.record.time > source.reported)
    since = min((each.record.time for each in ahead), default=time)
    return time > max(since, source.current) + WATCHER_PATIENCE_MS


def still_needed(waiting: list[Waiting], cursor: int, now: int) -> list[Waiting]:
    """All that is past the cursor; and before it, each live object as a watcher that still runs has last seen it."""
    last = {each.shape: each for each in waiting}
    running = {shape for shape, each in last.items() if _shows_life(each.record, now)}
    versions = {
        (each.shape, each.record.name): each
        for each in waiting
        if each.rv <= cursor and isinstance(each.record, records.Event)
    }

    def is_latest(each: Waiting) -> bool:
        if isinstance(each.record, records.Added | records.Modified):
            return each is versions[each.shape, each.record.name]
        return each is last[each.shape] or isinstance(each.record, records.ListEnd)

    return [each for each in waiting if each.rv > cursor or (each.shape in running and is_latest(each))]


def _shows_life(record: records.Record, now: int) -> bool:
    stopped = isinstance(record, records.Heartbeat) and record.sources[0].state == "stopped"
    return not stopped and record.time > now - _RIVAL_PATIENCE_MS
