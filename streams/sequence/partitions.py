"""Where each record goes. The log has the same partitions wherever it is kept."""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple
from zlib import crc32

from streams.sequence.records import Malformed, Record

PARTITIONS = 8


class Place(NamedTuple):
    """One partition of a system's event topic, and of its table's changelog."""

    system: str
    partition: int

    def __str__(self) -> str:
        return f"{self.system}/{self.partition}"


@lru_cache(maxsize=4096)
def place_of(system: str, cluster: str) -> Place:
    """All records of a cluster and system share one order. Stored logs depend on this very hash."""
    return Place(system, crc32(f"{cluster}/{system}".encode()) % PARTITIONS)


def place_of_record(record: Record) -> Place:
    if isinstance(record, Malformed):
        return Place(record.system, record.partition)
    return place_of(record.system, record.cluster)


def places_of(systems: Iterable[str], cluster: str | None = None) -> list[Place]:
    """Every partition, or those that one cluster uses."""
    if cluster is not None:
        return [place_of(system, cluster) for system in systems]
    return [Place(system, partition) for system in systems for partition in range(PARTITIONS)]
