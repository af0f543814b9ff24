"""The wall clock, in the log's unit. Folds never read it."""

from time import time_ns


def now_ms() -> int:
    return time_ns() // 1_000_000
