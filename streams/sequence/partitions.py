"""Where each record goes. The log has the same partitions wherever it is kept."""

from functools import lru_cache
from typing import NamedTuple
from zlib import crc32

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
