"""The values that metrics could not use, read back from the tables for `status` and `replay`."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime

from streams.engine import health
from streams.exposition.sources import readings
from streams.exposition.tables import Table


@dataclass(order=True)
class InvalidValue:
    """The latest of one metric and field."""

    cluster: str
    system: str
    kind: str
    metric: str  # empty for a field that all of a built-in system's metrics share
    field: str  # a path or an expression; empty if it is the whole object
    object: str
    cause: str
    time: float  # in seconds since the epoch

    def __str__(self) -> str:
        place = f" of cluster {self.cluster}" if self.cluster else ""
        when = f" at {datetime.fromtimestamp(self.time, UTC):%Y-%m-%dT%H:%M:%SZ}" if self.time else ""
        subject = f"{self.field} in " if self.field else ""
        text = f"{self.metric or self.system} cannot use {subject}{self.kind} {self.object}{place}{when}: {self.cause}"
        return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)


def invalid_values(tables: Iterable[Table]) -> list[InvalidValue]:
    names = ("cluster", *(health.LATEST_INVALID.labels or ()))
    found = readings(tables, health.LATEST_INVALID)
    return sorted(InvalidValue(**{name: labels.get(name, "") for name in names}, time=time) for labels, time in found)
