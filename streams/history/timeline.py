"""Time in the log. Each cluster and system has its own, and the log is not merged by time."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from streams.clock import timestamp as timestamp
from streams.errors import UserError
from streams.sequence.log_time import LogTime
from streams.sequence.partitions import place_of
from streams.sequence.records import Malformed, Record, Snapshot


def before_start(time: int, start: int) -> UserError:
    return UserError(f"{timestamp(time)} is before the start of the log, which is {timestamp(start)}")


def before_snapshot(time: int, start: int) -> UserError:
    return UserError(f"{before_start(time, start)}: for earlier times, name the archives that `trim` wrote first")


def until(records: Iterable[Record], time: int | None) -> Iterable[Record]:
    """The records that had been folded by `time`. At their end, a time before the log's start is refused."""
    return records if time is None else _until(records, time)


def _until(records: Iterable[Record], time: int) -> Iterator[Record]:
    cut: dict[tuple[str, str], int] = {}
    times: dict[tuple[str, str], LogTime] = defaultdict(LogTime)
    begun, trimmed = False, 0
    for record in records:
        if cut and (record.system, record.cluster) in cut and type(record) is not Malformed:
            continue
        log_time = times[record.system, record.cluster]
        if log_time.advance(record) and log_time.now > time:
            cut[record.system, record.cluster] = record.time
            if type(record) is Snapshot:
                trimmed = max(trimmed, record.time)
        elif type(record) is not Malformed:
            begun = True
            yield record
        elif record.total or all(place_of(*shard) != (record.system, record.partition) for shard in cut):
            yield record  # It has no time, only a place among the records of its partition.
    if trimmed:
        raise before_snapshot(time, trimmed)
    if not begun:
        raise before_start(time, min(cut.values())) if cut else UserError("the log is empty, so it has no past")
