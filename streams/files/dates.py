"""Which dates in kubectl's output to believe.

Such output has no receive times, so the objects' own dates set the log's time. That time never runs backwards:
one date in the future would charge all running work up to it, and then stand still. A date is taken for wrong if

1. it has not yet come;
2. in a watch, the changes of other objects that follow it are dated earlier; or
3. it stands alone, at the end of the log and long after everything else.

The object is then placed in time by its other dates.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import TypeGuard

from streams.clock import timestamp
from streams.errors import UserError
from streams.files.object_metadata import creation_of, dates_of, head_of
from streams.sequence.records import Added, Deleted, Modified, ObjectRecord, Record, Seen

_DAY_MS = 86_400_000
SKEW_MS = 5 * 60_000  # Clocks in one cluster may differ by this much.
LONG_AFTER_MS = 180 * _DAY_MS
_LOOKAHEAD = 256  # records
_IN_FILES = frozenset({Added, Modified, Deleted, Seen})


def is_dated_by_object(record: Record) -> TypeGuard[ObjectRecord]:
    """False for what a watcher wrote, which has the time of its receipt."""
    return type(record) in _IN_FILES and not getattr(record, "epoch", 0)


class Dates:
    """Corrects the times of records in place. `as_of` is when the files were taken, if that is known."""

    def __init__(self, now: int, as_of: int | None = None) -> None:
        # This machine's clock may be further from the cluster's than the cluster's own are from each other.
        self._latest = now + _DAY_MS
        if as_of is not None and as_of > self._latest:
            raise UserError(f"--as-of {timestamp(as_of)} is in the future")
        self._as_of = as_of
        self._wrong: dict[tuple[str, str], set[int]] = {}  # by kind and name

    def warnings(self) -> Iterator[str]:
        for (kind, name), dates in islice(self._wrong.items(), 5):
            yield f"{_describe(kind, name)} is dated {timestamp(max(dates))}, which cannot be right: that is ignored"
        if len(self._wrong) > 5:
            yield f"{len(self._wrong) - 5} more objects have dates that cannot be right"

    def in_list(self, record: ObjectRecord) -> int:
        """Rule 1. Gives the time to sort by. An object with only wrong dates goes last, where it is charged least."""
        if record.time <= self._latest:
            return record.time
        self._reject(record, self._latest)
        return record.time or self._latest

    def in_watch(self, records: Iterable[Record]) -> Iterator[Record]:
        """Rules 1 and 2, for the records of one file."""
        clock, wrong = 0, self._wrong
        newest: dict[tuple[str, str], int] = {}  # the date of each live object, as it was written
        for record in (stream := _Lookahead(records)):
            if not is_dated_by_object(record):
                yield record
                continue
            key = record.kind, record.name
            if type(record) is Deleted:
                newest.pop(key, None)
            else:
                newest[key] = record.time
            if record.time > self._latest or (wrong and key in wrong):
                self._reject(record, self._latest)
            if record.time > clock + SKEW_MS and (limit := _contradiction(record, stream.following(), newest, clock)):
                self._reject(record, limit + SKEW_MS)
            if record.time > clock:
                clock = record.time
            yield record

    def at_end(self, records: Iterable[Record]) -> Iterator[Record]:
        """Rule 3, for the records of all files in the order of time."""
        clock = 0
        for record in (stream := _Lookahead(_dated_from_the_start(records))):
            if record.time > clock and is_dated_by_object(record):
                limit = clock + LONG_AFTER_MS if self._as_of is None else self._as_of + SKEW_MS
                if record.time > limit:
                    if clock and _stands_alone(record, stream.following(), limit):
                        self._reject(record, limit)
                    elif self._as_of is not None:
                        what = f"{_describe(record.kind, record.name)} is dated {timestamp(record.time)}"
                        raise UserError(f"--as-of {timestamp(self._as_of)} is too early: {what}")
                clock = max(clock, record.time)
            record.time = record.time or clock
            yield record

    def _reject(self, record: ObjectRecord, limit: int) -> None:
        """Ignore the object's dates after `limit`, also in its later versions."""
        dates = dates_of(head_of(record.object))
        wrong = self._wrong.setdefault((record.kind, record.name), set())
        dates.add(record.time)  # It may come from a field that has since been redacted.
        wrong.update(date for date in dates if date > limit)
        record.time = max(dates - wrong, default=0)


def _dated_from_the_start(records: Iterable[Record]) -> Iterator[Record]:
    """Objects with no date at the start take the first date there is, or their work would be charged from 1970."""
    unread, leading = iter(records), []
    for record in unread:
        leading.append(record)
        if record.time:
            break
    for record in leading:
        record.time = leading[-1].time
    return chain(leading, unread)


class _Lookahead:
    """Records in order, with a way to see those that follow."""

    def __init__(self, records: Iterable[Record]) -> None:
        self._unread, self._ahead = iter(records), deque[Record]()

    def __iter__(self) -> Iterator[Record]:
        ahead = self._ahead
        for record in self._unread:
            yield record
            while ahead:
                yield ahead.popleft()

    def following(self) -> Iterator[Record]:
        yield from self._ahead
        for record in islice(self._unread, _LOOKAHEAD - len(self._ahead)):
            self._ahead.append(record)
            yield record


def _contradiction(
    record: ObjectRecord, following: Iterable[Record], newest: dict[tuple[str, str], int], clock: int
) -> int | None:
    """The latest that the record's time can be, if what follows shows its date to be wrong.

    Only a date that an event brings says when the event happened, and many events bring none. It takes two other
    objects to outvote this one, or one if they differ by over a day.
    """
    earlier: dict[tuple[str, str], int] = {}
    for other in following:
        if other.time < clock or not is_dated_by_object(other) or other.name == record.name:
            continue
        if other.time >= record.time - SKEW_MS:
            break
        key = other.kind, other.name
        if other.time > newest.get(key, 0 if type(other) is Added else other.time):
            earlier[key] = other.time
            if len(earlier) == 2:
                break
    if len(earlier) == 2 or any(time < record.time - _DAY_MS for time in earlier.values()):
        return max(earlier.values())
    return None


def _stands_alone(record: ObjectRecord, following: Iterable[Record], limit: int) -> bool:
    """A creation is believed, since a dump may hold old queues and one new job; but not after the object's own past."""
    head = head_of(record.object)
    if limit < creation_of(head) <= min(dates_of(head), default=0) + SKEW_MS:
        return False
    return not any(
        other.time > limit and (other.kind, other.name) != (record.kind, record.name)
        for other in following
        if is_dated_by_object(other)
    )


def _describe(kind_id: str, name: str) -> str:
    return f"{kind_id.rpartition('/')[2]} {name}"
