"""The log in a store as records: all of them, or for a past moment one snapshot and a short stretch after it."""

from collections.abc import Iterator, Mapping
from copy import deepcopy
from typing import Any, NamedTuple

from streams.sequence import codec
from streams.sequence.partitions import Place
from streams.sequence.records import Record
from streams.store.columns import BUILDER, FOR_EVER, builder_piece
from streams.store.contents import FROM_FILES, Contents
from streams.store.manifest import File

_IN_PARTITION = "system = $system AND partition = $partition"
_OF_CLUSTER = "($cluster IS NULL OR cluster = $cluster)"
BEFORE_ALL = -FOR_EVER


class Wanted(NamedTuple):
    """The part of the log that a question needs."""

    until: int | None = None  # later records may be given too
    cluster: str | None = None


EVERYTHING = Wanted()


class StoredSnapshot(NamedTuple):
    """It stands for the records of its partition up to and including `seq`."""

    seq: int
    time: int
    rules: str


class StoredLog:
    """The log as it stood when this was made."""

    def __init__(self, contents: Contents) -> None:
        self._contents, self.manifest = contents, deepcopy(contents.manifest)

    def records(self, place: Place, wanted: Wanted, snapshot: StoredSnapshot | None = None) -> Iterator[Record]:
        """Of one partition."""
        if snapshot:
            yield from self.restored(place, snapshot, wanted)
        for _, text in self.rows(place, snapshot.seq if snapshot else BEFORE_ALL, wanted):
            yield codec.decode(text)

    def snapshots(self, time: int, rules: Mapping[str, str] | None = None) -> dict[Place, StoredSnapshot]:
        """Each partition's latest one at `time`.

        A snapshot has the counters of the rules that made it. So for metrics, give each system's digest.
        """
        query = f"""
            SELECT system, partition, max(seq) AS seq, max(time), rules {FROM_FILES}
            WHERE type = 'SNAPSHOT' AND time <= $time GROUP BY ALL ORDER BY seq, rules
        """
        files = [file for file in self.manifest.snapshots if file.since <= time]
        return {
            Place(system, partition): StoredSnapshot(seq, made_at, made_by)
            for system, partition, seq, made_at, made_by in self._contents.rows(query, files, whole=False, time=time)
            if rules is None or rules.get(system) == made_by
        }

    def files_of(self, snapshot: StoredSnapshot) -> list[File]:
        return [
            file
            for file in self.manifest.snapshots
            if file.first <= snapshot.seq <= file.last and file.since <= snapshot.time <= file.until
        ]

    def restored(self, place: Place, snapshot: StoredSnapshot, wanted: Wanted) -> Iterator[Record]:
        return (codec.decode(text) for _, text in self._snapshot_rows(place, snapshot, wanted, "<>"))

    def saved_builders(self, place: Place, snapshot: StoredSnapshot) -> dict[str, bytes]:
        """By cluster."""
        pieces: dict[str, list[bytes]] = {}
        for cluster, text in self._snapshot_rows(place, snapshot, EVERYTHING, "="):
            pieces.setdefault(cluster, []).append(builder_piece(text))
        return {cluster: b"".join(each) for cluster, each in pieces.items()}

    def rows(self, place: Place, after: int = BEFORE_ALL, wanted: Wanted = EVERYTHING) -> Iterator[tuple[int, bytes]]:
        """The `seq` and the JSON of a partition's records, in order."""
        last = self.manifest.partition(place).last
        if wanted.until is not None:
            files = [file for file in self._files(after, last) if file.since <= wanted.until]
            last = self._seq(f"max(seq) {FROM_FILES} WHERE time <= $time", files, place, wanted.until, after)
        query = f"""
            SELECT seq, encode(record) {FROM_FILES}
            WHERE {_IN_PARTITION} AND seq > $after AND seq <= $last AND {_OF_CLUSTER}
        """
        bounds: dict[str, Any] = {"after": after, "last": last, "cluster": wanted.cluster}
        for file in self._files(after, last):
            yield from self._contents.rows(query, [file], **place._asdict(), **bounds)

    def last_before(self, place: Place, time: int) -> int:
        """The `seq` up to which all of a partition's records are older than `time`."""
        files = [file for file in self.manifest.records if file.until >= time]
        query, last = f"min(seq) - 1 {FROM_FILES} WHERE time >= $time", self.manifest.partition(place).last
        # The files are in order, so the first that has such a record settles it.
        return next((seq for file in files if (seq := self._seq(query, [file], place, time, last)) != last), last)

    def _seq(self, query: str, files: list[File], place: Place, time: int, default: int) -> int:
        rows = self._contents.rows(f"SELECT {query} AND {_IN_PARTITION}", files, **place._asdict(), time=time)
        return next((seq for (seq,) in list(rows) if seq is not None), default)

    def _files(self, after: int, last: int) -> list[File]:
        return [file for file in self.manifest.records if after < min(file.last, last) and file.first <= last]

    def _snapshot_rows(
        self, place: Place, snapshot: StoredSnapshot, wanted: Wanted, comparison: str
    ) -> Iterator[tuple[str, bytes]]:
        query = f"""
            SELECT cluster, encode(record) {FROM_FILES}
            WHERE {_IN_PARTITION} AND seq = $seq AND rules = $rules AND type {comparison} '{BUILDER}' AND {_OF_CLUSTER}
        """
        files = self.files_of(snapshot)
        return self._contents.rows(
            query, files, **place._asdict(), seq=snapshot.seq, rules=snapshot.rules, cluster=wanted.cluster
        )
