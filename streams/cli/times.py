"""Times on the command line."""

import re
import time
from datetime import UTC, datetime, timedelta
from typing import Any

import click

_UNITS = {"ms": 1, "s": 1000, "m": 60_000, "h": 3_600_000, "d": 86_400_000, "w": 604_800_000}
_PART = re.compile(r"([0-9]{1,12}(?:\.[0-9]+)?)(ms|[smhdw])")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LAST_YEAR = 2999

ZONE = "kubefold.zone"
"""The key in `Context.meta` under which `--timezone` leaves its zone."""


def _milliseconds(text: str) -> int | None:
    if not text or _PART.sub("", text):
        return None
    return round(sum(float(amount) * _UNITS[unit] for amount, unit in _PART.findall(text)))


class Duration(click.ParamType):
    name = "duration"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        return _milliseconds(value) or self.fail(f"{value!r} is not a duration such as 30s, 5m or 1h30m", param, ctx)


class Time(click.ParamType):
    name = "time"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        if isinstance(value, int):
            return value
        ago = 0 if value == "now" else _milliseconds(value.removeprefix("-"))
        if ago is not None:
            # One "now" for a whole command, so that `--from 2h --to 1h` is exactly an hour.
            now: int = (ctx.meta if ctx else {}).setdefault("kubefold.now", int(time.time() * 1000))
            return max(0, now - ago)
        try:
            moment = datetime.fromisoformat(value.upper())
        except ValueError:
            forms = "2026-03-01T12:00:00Z, 2026-03-01, now, or how long ago, such as 36h or 7d"
            self.fail(f"{value!r} is not a time: write {forms}", param, ctx)
        if not _EPOCH.year <= moment.year <= _LAST_YEAR:
            self.fail(f"{value!r} is not in the years {_EPOCH.year} to {_LAST_YEAR}", param, ctx)
        zone = moment.tzinfo or (ctx.meta if ctx else {}).get(ZONE, UTC)
        return max(0, (moment.replace(tzinfo=zone) - _EPOCH) // timedelta(milliseconds=1))


DURATION = Duration()
"""In milliseconds, above zero."""
TIME = Time()
"""In milliseconds since the Unix epoch. A time with no zone is in that of `--timezone`, or else UTC."""
