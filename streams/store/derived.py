"""What follows from the records of one partition: the tables' rows, and snapshots."""

from collections.abc import Iterable, Iterator

from streams.batches import batches
from streams.fold.snapshot import snapshot
from streams.fold.state import State
from streams.rules import Rules
from streams.sequence import codec
from streams.sequence.partitions import Place
from streams.sequence.records import Malformed, Record
from streams.sequence.sequencer import Sequencer
from streams.store import columns
from streams.store.log import EVERYTHING, StoredLog, StoredSnapshot
from streams.tables.builder import Builder
from streams.tables.rows import Row

# A past moment costs one snapshot and the records since. A snapshot costs about a record for each live object.
SNAPSHOT_EVERY = 20_000
RECORDS_FOR_EACH_OBJECT = 8


class Derived:
    """Without `rules`, or the plug-in that the partition belongs to, it folds no metrics and makes no snapshots."""

    def __init__(self, place: Place, rules: Rules | None) -> None:
        rules = rules if rules and place.system in rules.systems else None
        self.place = place
        self.sequencers: dict[str, Sequencer] = {}  # by cluster
        self._builders: dict[str, Builder] = {}
        self._state = State(rules.systems, keep_objects=True) if rules else None
        self._digest = rules.digests[place.system] if rules else ""
        self._seq = self._since_snapshot = 0

    @property
    def now(self) -> int:
        return max((each.now for each in self.sequencers.values()), default=0)

    def restore(self, log: StoredLog, stored: StoredSnapshot) -> None:
        for page in batches(log.restored(self.place, stored, EVERYTHING), 1000):
            self.apply([(stored.seq, record) for record in page], build=False)
        saved = log.saved_builders(self.place, stored)
        self._builders = {cluster: Builder.restore(each) for cluster, each in saved.items()}
        self._since_snapshot = 0

    def apply(self, numbered: list[tuple[int, Record]], *, build: bool = True) -> list[int]:
        """Returns the log's time at each record."""
        times = []
        for seq, record in numbered:
            if type(record) is Malformed:
                times.append(self.now)
                continue
            cluster = record.cluster
            if cluster not in self.sequencers:
                self.sequencers[cluster] = Sequencer(cluster, self.place.system, keep_objects=True)
                self._builders[cluster] = Builder(cluster, self.place.system)
            sequencer, builder = self.sequencers[cluster], self._builders[cluster]
            for change in sequencer.apply(record, seq):
                if build:
                    builder.add(change)
            if build:
                builder.advance(record, sequencer.now, sequencer.sources)
            times.append(sequencer.now)
        if self._state:
            self._state.fold(record for _, record in numbered)
        self._seq = numbered[-1][0]
        self._since_snapshot += len(numbered)
        return times

    def unended(self, cluster: str) -> set[str]:
        return self._builders[cluster].unended()

    def final_rows(self) -> list[Row]:
        """Those that are new since the last call."""
        return [row for builder in self._builders.values() for row in builder.take()]

    def open_rows(self) -> Iterable[Row]:
        return (row for builder in self._builders.values() for row in builder.open_rows())

    def snapshot_lines(self, *, only_if_due: bool = True) -> Iterator[bytes]:
        """Call `final_rows` first. There is none of a partition that has not changed since the last."""
        if not (self._state and self._since_snapshot):
            return
        due = max(SNAPSHOT_EVERY, RECORDS_FOR_EACH_OBJECT * self._state.object_count())
        if only_if_due and self._since_snapshot < due:
            return
        self._since_snapshot, now = 0, self.now
        for page in batches(snapshot(self._state), 1000):
            yield columns.record_lines(self.place, ((self._seq, now, r, codec.encode(r)) for r in page), self._digest)
        for cluster, builder in self._builders.items():
            yield from columns.builder_lines(self._seq, now, self.place, cluster, self._digest, builder.save())
