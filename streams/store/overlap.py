"""Which records a store has already, when it is given a stretch of the log that may begin before its end."""

from collections.abc import Iterator

from streams.sequence import codec, records
from streams.sequence.partitions import Place
from streams.sequence.records import Record
from streams.store.columns import one_line
from streams.store.log import BEFORE_ALL, StoredLog, Wanted

_OF_SNAPSHOT = records.Snapshot, records.Restored, records.Accumulated, records.Tombstones


class Overlap:
    """Ask about the records in their order. It walks through the stored ones alongside."""

    def __init__(self, stored: StoredLog) -> None:
        self._stored = stored
        self._walks: dict[tuple[Place, str, bool], Iterator[bytes]] = {}

    def has(self, place: Place, record: Record) -> bool:
        partition = self._stored.manifest.partitions.get(str(place))
        if partition is None:
            return False
        is_malformed = isinstance(record, records.Malformed)
        if isinstance(record, records.Malformed):
            if record.total:  # It is part of a snapshot.
                return partition.last > 0
        else:
            life = partition.clusters.get(record.cluster)
            if life is None:
                return False
            if life.trimmed and record.time <= life.since <= self._stored.manifest.kept_from:
                return True  # The store had it, and `--keep` has removed it.
            if isinstance(record, _OF_SNAPSHOT):
                return life.since <= record.time <= life.until  # The store has the records that it stands for.
        key = place, record.cluster, is_malformed
        if key not in self._walks:
            after = BEFORE_ALL if is_malformed else self._stored.last_before(place, record.time)
            rows = self._stored.rows(place, after, Wanted(cluster=record.cluster))
            # The same record can be written in several ways.
            self._walks[key] = (codec.encode(codec.decode(text)) for _, text in rows)
        return one_line(codec.encode(record)) in self._walks[key]
