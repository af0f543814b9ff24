"""How each source is doing, read back from the tables for `status`, /telemetry and the page."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from streams.api.labels import label_pairs
from streams.engine import health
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


def samples(tables: Iterable[Table], name: str) -> Iterator[tuple[dict[str, str], float]]:
    """The labels and value of each series of a gauge or counter."""
    for table in tables:
        for (family, _), section in table.sections.items():
            for line in section.lines if family == name else ():
                head, _, value = line.decode().rpartition(" ")
                yield label_pairs(head.partition("{")[2]), float(value)


def source_health(tables: list[Table]) -> list[SourceHealth]:
    sources: dict[tuple[str, str, str, str], SourceHealth] = {}

    def source(labels: dict[str, str]) -> SourceHealth:
        key = labels.get("cluster", ""), labels["system"], labels["resource"], labels["scope"]
        return sources.setdefault(key, SourceHealth(*key))

    for labels, value in samples(tables, health.GAPS.name):
        source(labels).gaps = int(value)
    for labels, value in samples(tables, health.CURRENT.name):
        source(labels).current = value
    for labels, _ in samples(tables, health.UNWATCHED.name):
        source(labels).state = labels["reason"]
    return [sources[key] for key in sorted(sources)]
