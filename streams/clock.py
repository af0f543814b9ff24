"""The wall clock, in the log's unit. Folds never read it."""

from datetime import UTC, datetime, timedelta
from time import time_ns


def now_ms() -> int:
    return time_ns() // 1_000_000


def timestamp(time: int) -> str:
    moment = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(milliseconds=time)
    return moment.isoformat(timespec="milliseconds" if time % 1000 else "seconds").replace("+00:00", "Z")
