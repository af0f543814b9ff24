"""What a watcher knows of its own cluster's records in one partition, and what follows from them for its streams."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from streams.kafka.reader import Reader
from streams.sequence.records import Heartbeat, ListStart, Record
from streams.watch.channel import Channel
from streams.watch.epochs import ClusterEpoch, epochs_of
from streams.watch.formats import Position, StreamPosition
from streams.watch.logged_kinds import kinds_of
from streams.watch.others import SILENCE_MS, Others, sightings
from streams.watch.positions import furthest
from streams.watch.readback import Readback
from streams.watch.reflector import Reflector

log = logging.getLogger(__name__)

# Records that were trimmed before a watcher read them are taken to be its own if it was away for less than this.
_AWAY_MS = 5 * 60_000

StreamKey = tuple[str, str]  # kind and scope


class LogView:
    """It listens to a `Readback`. The channel's lock guards its attributes."""

    def __init__(self, channel: Channel, cluster_epoch: ClusterEpoch) -> None:
        self.readback = Readback(channel.topic, channel.partition, channel.cluster)
        self.running: dict[StreamKey, Reflector] = {}
        self.resting: dict[StreamKey, StreamPosition] = {}  # streams that some watcher has run, and this one does not
        self.others: defaultdict[StreamKey, Others] = defaultdict(Others)
        self.kinds: set[str] = set()  # that the log is known to have
        self.has_all_kinds = False  # whether the log has been searched for more
        self.losses = 0
        # The kinds that a watcher of other namespaces has listed, and when it was last heard; 0 once it has stopped.
        self._rescoped: dict[str, int] = {}
        self._channel, self._cluster_epoch = channel, cluster_epoch

    def resume(self, reader: Reader, found: Sequence[Position]) -> None:
        """Check the stored positions, of which the latest is last, and read what the log has after them."""
        readback, now = self.readback, self._channel.now()
        span = readback.span(reader)
        intact = [each for each in found if not each.mark or readback.holds(reader, each.mark, span)]
        is_lost = bool(found) and found[-1] not in intact
        self.resting = furthest(found if is_lost else intact)
        for key, stream in self.resting.items():
            for shape, rv in stream.others.items():
                self.others[key].add(shape, rv, now)
        self.kinds = {kind for each in found for kind in each.kinds or ()}
        self.has_all_kinds = bool(found) and not is_lost and found[-1].kinds is not None

        start = None if is_lost else max((each.mark.end for each in intact if each.mark), default=None)
        if is_lost:
            self.take_loss()
        elif start is not None and start < span.start and found[-1].time < now - _AWAY_MS:
            self._distrust("has been trimmed past this watcher's position")
        records = readback.records(reader, span, start)
        if start is None:
            # Objects from files may be older than the last list, or a first list will replace them anyway.
            records = (record for record in records if 0 not in epochs_of(record))
        self.take_others(records)
        readback.begin_at(reader, span)

    def take_loss(self) -> None:
        self._distrust("lacks records that Kafka had acknowledged")

    def take_others(self, records: Iterable[Record]) -> None:
        strange: set[int] = set()
        for record in records:
            epochs = self._cluster_epoch.strange_epochs(record)
            strange.update(epochs)
            with self._channel.lock:
                self.kinds.update(kinds_of(record))
                if not epochs:
                    self._note(record)
                    self._note_scopes(record)
        if strange:
            self._cluster_epoch.end_strange_epochs(strange, self._channel.topic)

    def take_back_scopes(self) -> None:
        """A list of other namespaces has had the sequencer let go of ours. Once its watcher has gone, list again."""
        for kind, heard in list(self._rescoped.items()):
            if heard < self._channel.now() - SILENCE_MS:
                del self._rescoped[kind]
                for stream in (stream for key, stream in self.running.items() if key[0] == kind):
                    stream.writer.distrust_log()
                    stream.disturb()

    def positions(self) -> Iterator[StreamPosition]:
        for each in *(stream.writer.position() for stream in self.running.values()), *self.resting.values():
            yield replace(each, others=self.others[each.kind, each.scope].outstanding(each.shape, each.rv))

    def _note(self, record: Record) -> None:
        has_ended = self._cluster_epoch.has_ended
        for sighting in sightings(record):
            if not sighting.epoch or has_ended(sighting.epoch):
                continue
            others = self.others[sighting.kind, sighting.scope]
            shapes = len(others.by_shape)
            others.note(sighting, min(record.time, self._channel.now()))
            self._channel.has_news |= len(others.by_shape) > shapes  # so that the stored position has it too
            writer = stream.writer if (stream := self.running.get((sighting.kind, sighting.scope))) else None
            if writer and writer.epoch and not has_ended(writer.epoch):
                # Two watchers that began an epoch each agree on the later one, which the sequencer always takes.
                writer.epoch = max(writer.epoch, sighting.epoch)

    def _note_scopes(self, record: Record) -> None:
        time = min(record.time, self._channel.now())
        if type(record) is ListStart and not record.refreshes:
            if self._differ(record.kind, set(record.namespaces or ("",))):
                self._rescoped[record.kind] = time
        elif type(record) is Heartbeat:
            for kind in self._rescoped:
                theirs = [each for each in record.sources if each.kind == kind]
                if theirs and self._differ(kind, {each.scope for each in theirs}):
                    self._rescoped[kind] = 0 if theirs[0].state == "stopped" else time

    def _differ(self, kind: str, scopes: set[str]) -> bool:
        ours = {scope for each, scope in self.running if each == kind}
        return bool(ours) and ours != scopes

    def _distrust(self, cause: str) -> None:
        log.warning("%s %s: listing its kinds again", self._channel.topic, cause)
        with self._channel.lock:
            self.losses += 1
            self.resting = {key: replace(each, relist=True) for key, each in self.resting.items()}
            for stream in self.running.values():
                stream.writer.distrust_log()
                stream.disturb()
