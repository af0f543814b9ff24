"""The spans behind the built-in counters of resource-seconds. They are the rows of `holdings`, as `usage` has them."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from streams.api.metrics import Labels, Metric
from streams.sequence.changes import Change
from streams.systems.capsule.pools import CLAIMED_SECONDS, POOL
from streams.systems.kueue import WORKLOAD
from streams.systems.kueue.families import RESOURCE_SECONDS
from streams.tables.builder import Builder
from streams.tables.rows import Holding, Row

BILLED: dict[str, Metric] = {"kueue": RESOURCE_SECONDS, "capsule": CLAIMED_SECONDS}
"""By system."""


class Span(NamedTuple):
    labels: Labels
    subject: str
    rate: int  # in the metric's units, which for both built-in counters are thousandths
    since: int
    until: int | None


class BilledSpans:
    """Of one cluster and system."""

    def __init__(self, cluster: str, system: str) -> None:
        self._builder = Builder(cluster, system, changes=False)
        self._start = 0

    def add(self, change: Change) -> Iterator[Span]:
        """Gives the spans that the change has ended."""
        if change.type in ("LISTED", "RESTORED") and not change.counts:
            self._start = self._start or change.time  # Like `usage`, leave out the time before the log.
        self._builder.add(change)
        return self._spans(self._builder.take())

    def open(self) -> Iterator[Span]:
        return self._spans(self._builder.open_rows())

    def _spans(self, rows: Iterable[Row]) -> Iterator[Span]:
        for row in rows:
            if type(row) is Holding and (row.until is None or row.until > self._start):
                if row.pool:
                    labels, subject = (row.pool, row.namespace, row.resource), f"{POOL.name} {row.name}"
                else:
                    name = f"{row.namespace}/{row.name}".removeprefix("/")
                    labels, subject = (row.cluster_queue, row.flavor, row.resource), f"{WORKLOAD.name} {name}"
                yield Span(labels, subject, int(row.amount.replace(".", "")), max(row.since, self._start), row.until)
