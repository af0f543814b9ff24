"""Days, weeks and months by the calendar of a time zone, and spans cut at their bounds."""

from bisect import bisect_right
from collections.abc import Iterable
from datetime import date, datetime, time, timedelta
from itertools import pairwise
from typing import NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from streams.errors import UserError
from streams.history.question import Sql

STEPS = ("day", "week", "month")
MOST_PERIODS = 10_000


class Slice(NamedTuple):
    """A period, or a part of one."""

    lo: int
    hi: int
    period: str  # its first day; empty without a step


def zone_of(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise UserError(f"{name!r} is not a time zone: write one such as Europe/Berlin or UTC") from None


def check_step(step: str, timezone: str) -> None:
    zone_of(timezone)
    if step and step not in STEPS:
        raise UserError(f"--step takes {', '.join(STEPS)}, not {step!r}")


def _midnight(day: date, zone: ZoneInfo) -> int:
    """Where the clocks skip midnight, this is the day's first instant."""
    return int(datetime.combine(day, time(), zone).timestamp()) * 1000


def slices(lo: int, hi: int, step: str, timezone: str, cuts: Iterable[int] = ()) -> list[Slice]:
    """The time from `lo` to `hi`, cut at the start of each period and at `cuts`. Weeks start on Monday."""
    if lo >= hi:
        return []
    zone = zone_of(timezone)
    periods: dict[int, str] = {}
    if step:
        day = _first_day(datetime.fromtimestamp(lo // 1000, zone).date(), step)
        while (start := _midnight(day, zone)) < hi:
            if len(periods) == MOST_PERIODS:
                raise UserError(f"the window has over {MOST_PERIODS:,} {step}s: give --from, or a longer --step")
            periods[start] = day.isoformat()
            day = _first_day(day + timedelta({"day": 1, "week": 7, "month": 31}[step]), step)
    starts = list(periods)
    bounds = sorted({lo, hi, *(each for each in (*starts, *cuts) if lo < each < hi)})
    return [Slice(a, b, periods[starts[bisect_right(starts, a) - 1]] if step else "") for a, b in pairwise(bounds)]


def _first_day(day: date, step: str) -> date:
    return day.replace(day=1) if step == "month" else day - timedelta(day.weekday() if step == "week" else 0)


def sliced(sql: Sql, spans: str, parts: list[Slice]) -> str:
    """Cut a query of spans that lie within `parts`, and add the column `slice`: a piece's place among them."""
    if len(parts) <= 1:
        return f"SELECT *, 0 AS slice FROM ({spans})"
    # A join on equal numbers is much quicker than one on overlapping ranges, so time is put in buckets first.
    # A span and a slice may share several buckets, and meet only in the first.
    size = (parts[-1].hi - parts[0].lo) // len(parts) + 1
    rows = [
        (bucket, index, part.lo, part.hi)
        for index, part in enumerate(parts)
        for bucket in range(part.lo // size, (part.hi - 1) // size + 1)
    ]
    table = sql.table({"bucket": "BIGINT", "slice": "INTEGER", "lo": "BIGINT", "hi": "BIGINT"}, rows)
    return f"""
        SELECT span.* REPLACE (greatest(span.lo, part.lo) AS lo, least(span.hi, part.hi) AS hi), slice
        FROM (SELECT *, unnest(range(lo // {size}, (hi - 1) // {size} + 1)) AS bucket FROM ({spans})) span
        JOIN {table} part ON part.bucket = span.bucket AND span.lo < part.hi AND part.lo < span.hi
            AND part.bucket = greatest(span.lo, part.lo) // {size}"""
