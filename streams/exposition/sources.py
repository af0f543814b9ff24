"""How each source is doing, according to the tables, for `status`, /telemetry and the page."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from streams.api.metrics import Metric
from streams.engine import health
from streams.engine.stores import Distribution
from streams.exposition.tables import Table

# Three missed heartbeats.
STALE_AFTER_SECONDS = 45


@dataclass
class SourceHealth:
    cluster: str
    system: str
    resource: str
    scope: str
    state: str = "watching"  # as of the last heartbeat
    current: float | None = None  # in seconds since the epoch
    gaps: int = 0

    def is_stale(self, now: float) -> bool:
        """A watcher that dies cannot say so: only a clock shows it."""
        return self.state == "watching" and now - (self.current or 0) > STALE_AFTER_SECONDS


def readings(tables: Iterable[Table], metric: Metric) -> Iterator[tuple[dict[str, str], float]]:
    """The labels and value of each series of a gauge or counter."""
    sections = (section for table in tables for (name, _), section in table.sections.items() if name == metric.name)
    for section in sections:
        yield from ((each.labels, each.value) for each in section.series() if not isinstance(each.value, Distribution))


def source_health(tables: list[Table]) -> list[SourceHealth]:
    sources: dict[tuple[str, str, str, str], SourceHealth] = {}

    def source(labels: dict[str, str]) -> SourceHealth:
        key = labels.get("cluster", ""), labels["system"], labels["resource"], labels["scope"]
        return sources.setdefault(key, SourceHealth(*key))

    for labels, value in readings(tables, health.GAPS):
        source(labels).gaps = int(value)
    for labels, value in readings(tables, health.CURRENT):
        source(labels).current = value
    for labels, _ in readings(tables, health.UNWATCHED):
        source(labels).state = labels["reason"]
    return [sources[key] for key in sorted(sources)]
