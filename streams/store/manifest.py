"""The manifest: which files of a store count, and how much of the log they hold.

`schemas/manifest.v1.json` is generated from these classes. Times are milliseconds since the Unix epoch.
The store numbers records as it takes them, and `seq` is that number. It orders the records of a partition.
"""

import re
from collections.abc import Iterator
from typing import Literal
from uuid import uuid4

from msgspec import Struct

from streams.sequence.partitions import Place, place_of

MANIFESTS = "manifests"
RECORDS = "records"
SNAPSHOTS = "snapshots"
TABLES = "tables"
OPEN_SUFFIX = "-open.parquet"

_OWN_PATH = re.compile(
    rf"{MANIFESTS}/(\d{{12}})\.json|(?:{RECORDS}|{SNAPSHOTS}|{TABLES}/\w+)/(\d{{12}})-[0-9a-f]{{12}}(?:-open)?\.parquet",
    re.ASCII,
)


class File(Struct, frozen=True, omit_defaults=True):
    """A Parquet file. It never changes."""

    path: str  # from the store's root
    bytes: int
    crc32c: int
    rows: int
    text_bytes: int  # of its rows before compression, which tells the memory needed to merge it
    since: int  # the earliest time in it
    until: int  # the latest
    first: int = 0  # the lowest `seq`, in records, snapshots or changes
    last: int = 0  # the highest
    open: bool = False  # its rows may still change, so a later manifest will name another file in its place


class Life(Struct):
    """The times of the first and the latest records of one cluster and system."""

    since: int
    until: int
    trimmed: bool = False  # the first is a snapshot: the cluster has an earlier past, which the store lacks


class Position(Struct, frozen=True):
    """The store has all of a partition in Kafka before `offset`."""

    offset: int
    crc32c: int  # of the message before that, by which a Kafka that has lost its tail is noticed


class Partition(Struct):
    """One partition of the log."""

    system: str
    partition: int
    last: int = 0  # the `seq` of its last record
    clusters: dict[str, Life] = {}
    position: Position | None = None  # none if its last records came from files

    @property
    def place(self) -> Place:
        return Place(self.system, self.partition)


class Manifest(Struct, kw_only=True):
    v: Literal[1]
    number: int = 0  # as in its name
    last: int = 0  # the highest `seq` so far
    topic_ids: dict[str, str] = {}  # by system: the one log in Kafka that positions refer to
    partitions: dict[str, Partition] = {}  # by "system/partition"
    kept_from: int = 0  # what ended before this has been removed
    records: list[File] = []  # in order
    rules: dict[str, str] = {}  # by system, the digest of the rules whose counters the snapshots have
    snapshots: list[File] = []
    tables_version: int = 0  # of the rules that made the tables
    tables: dict[str, list[File]] = {}

    @property
    def reach(self) -> int:
        """The time of the latest record, or 0."""
        return max((life.until for _, _, life in self.lives()), default=0)

    def lives(self) -> Iterator[tuple[str, str, Life]]:
        """With its system and cluster."""
        for each in self.partitions.values():
            for cluster, life in each.clusters.items():
                yield each.system, cluster, life

    def life(self, system: str, cluster: str) -> Life | None:
        partition = self.partitions.get(str(place_of(system, cluster)))
        return partition.clusters.get(cluster) if partition else None

    def partition(self, place: Place) -> Partition:
        """It is added if it is new."""
        return self.partitions.setdefault(str(place), Partition(*place))

    def files(self) -> list[File]:
        return [*self.records, *self.snapshots, *(file for files in self.tables.values() for file in files)]


def manifest_path(number: int) -> str:
    return f"{MANIFESTS}/{number:012}.json"


def new_path(folder: str, number: int, *, is_open: bool) -> str:
    """For a file that the manifest `number` will be the first to name."""
    return f"{folder}/{number:012}-{uuid4().hex[:12]}{OPEN_SUFFIX if is_open else '.parquet'}"


def number_of(path: str) -> int | None:
    """The manifest's number in a path, or None for a file that is not the store's."""
    match = _OWN_PATH.fullmatch(path)
    return int(match[1] or match[2]) if match else None
