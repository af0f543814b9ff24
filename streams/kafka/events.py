"""The log in Kafka as records: each partition's snapshot, if it has been trimmed, and then its events."""

import logging
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple, Self
from uuid import uuid4

from streams.batches import batches
from streams.errors import UserError
from streams.kafka import chunks
from streams.kafka.admin import Admin, Span
from streams.kafka.connection import Connection
from streams.kafka.layout import Layout
from streams.kafka.reader import Reader, fingerprint
from streams.kafka.writer import Message
from streams.sequence import codec
from streams.sequence.partitions import Place, place_of
from streams.sequence.records import FORMAT, Malformed, Record

log = logging.getLogger(__name__)

Advance = Callable[[int], object]


class MissingRecords(UserError):
    def __init__(self, layout: Layout, place: Place, start: int) -> None:
        super().__init__(
            f"the records of {layout.events(place.system)} partition {place.partition} before offset {start} are gone "
            "and no snapshot covers them, so totals would be wrong: `kubefold publish` an export under a new "
            "--topic-prefix, or start those counters again with `kubefold rebuild --accept-loss`"
        )


def decode_messages(place: Place, messages: Iterable[Any]) -> Iterator[Record]:
    """One record for each message: one that cannot be read gives a `Malformed`."""
    system, belongs = place.system, None
    for message in messages:
        try:
            record = codec.decode(message.value or b"")
            if type(record) is Malformed:
                if (record.system, record.partition) != place:
                    raise ValueError("it belongs to another partition")
            elif record.cluster != belongs or record.system != system:
                if place_of(record.system, record.cluster) != place:
                    raise ValueError("its cluster and system belong to another partition")
                belongs = record.cluster
        except ValueError as error:
            record = _malformed(place, message, str(error))
        except codec.NewerFormat as error:
            where = f"{message.topic} partition {place.partition} offset {message.offset}"
            raise codec.NewerFormat(f"{where}: {error}") from None
        yield record


def _malformed(place: Place, message: Any, cause: str) -> Malformed:
    cause = cause[:200]
    log.warning(
        "malformed record in %s at partition %d offset %d: %s", message.topic, place.partition, message.offset, cause
    )
    return Malformed(
        v=FORMAT,
        cluster="",
        system=place.system,
        time=0,
        partition=place.partition,
        offset=message.offset,
        cause=cause,
        value=message.value or b"",
    )


class SnapshotName(NamedTuple):
    """A snapshot stands for the records of one partition before `offset`."""

    topic_id: str
    partition: int
    offset: int
    writer: str

    def __str__(self) -> str:
        return " ".join(map(str, self))

    @classmethod
    def parse(cls, name: str) -> Self | None:
        match name.split(" "):
            case [topic_id, partition, offset, writer] if partition.isdecimal() and offset.isdecimal():
                return cls(topic_id, int(partition), int(offset), writer)
        return None


class KafkaLog:
    """The log as it stood when this was opened."""

    def __init__(self, connection: Connection, systems: Collection[str] | None = None) -> None:
        self.layout = connection.layout
        with Admin(connection) as admin:
            admin.require_log()
            self.topic_ids = admin.topic_ids()
            self.spans = admin.spans(systems)
        self._reader = Reader(connection)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._reader.close()

    def size(self) -> int:
        """In records, less those of snapshots."""
        return sum(span.end - span.start for span in self.spans.values())

    def records(self, ends: Mapping[Place, int] | None = None, advance: Advance = int) -> Iterator[Record]:
        """Partition after partition, up to `ends` if given. `advance` is told how many were read."""
        for place in self.spans if ends is None else ends:
            start, restored = self.origin(place)
            yield from restored
            for messages in self.messages(place, start, ends[place] if ends else None):
                yield from decode_messages(place, messages)
                advance(len(messages))

    def origin(self, place: Place) -> tuple[int, Iterator[Record]]:
        """The first offset to fold, and the records that stand for all before it."""
        start = self.spans[place].start
        if start == 0:
            return 0, iter(())
        # Of several, the earliest: a trim that died before it deleted anything leaves one that is not needed.
        usable = [name for name in self.snapshots_of(place) if name.offset >= start]
        whole = [name for name in usable if self._snapshots.is_complete(str(name))]
        if not whole:
            raise MissingRecords(self.layout, place, start)
        return whole[0].offset, map(codec.decode, self._snapshots.lines(str(whole[0])))

    def messages(self, place: Place, start: int, end: int | None = None) -> Iterator[list[Any]]:
        """Batches for `decode_messages`."""
        span = Span(start, self.spans[place].end if end is None else end)
        return self._reader.messages(self.layout.events(place.system), place.partition, span)

    def continues(self, place: Place, offset: int, last: str) -> bool:
        """Whether a fold that stands at `offset`, after the record with the fingerprint `last`, is one of this log."""
        span, at = self.spans[place], int(last.partition(".")[0] or -1)
        if offset > span.end or at < span.start:  # A record that was trimmed cannot be compared.
            return offset <= span.end
        return [fingerprint(message) for batch in self.messages(place, at, at + 1) for message in batch] == [last]

    def snapshots_of(self, place: Place) -> list[SnapshotName]:
        """Earliest first, torn ones included."""
        wanted = self.topic_ids[self.layout.events(place.system)], place.partition
        names = filter(None, map(SnapshotName.parse, self._snapshots.names()))
        return sorted(name for name in names if name[:2] == wanted)

    def snapshot_messages(self, place: Place, offset: int, records: Iterator[Record]) -> list[Message]:
        """What to write so that `records` stand for all of a partition before `offset`."""
        name = SnapshotName(self.topic_ids[self.layout.events(place.system)], place.partition, offset, uuid4().hex[:8])
        lines = map(codec.encode_lines, batches(records, 1000))
        return [Message(self.layout.snapshots, 0, key, value) for key, value in chunks.split(str(name), lines)]

    def snapshot_deletions(self, place: Place, before: int) -> list[Message]:
        keys = (self._snapshots.keys(str(name)) for name in self.snapshots_of(place) if name.offset < before)
        return [Message(self.layout.snapshots, 0, key, None) for each in keys for key in each]

    @cached_property
    def _snapshots(self) -> chunks.Values:
        return chunks.Values(self._reader.latest(self.layout.snapshots).items())
