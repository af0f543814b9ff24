"""Checks a watcher's beliefs against the log, which outranks them.

Kafka acknowledges each record with its offset. Offsets that are skipped were written by someone else, and only those
are read. An offset that is given out twice, or that now holds another record, shows that Kafka has lost records.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Protocol
from zlib import crc32

from streams.kafka.admin import Span
from streams.kafka.reader import Reader
from streams.sequence import codec
from streams.sequence.records import Malformed, Record
from streams.watch.formats import Mark

# How far back to read when nothing says up to where the log is known.
_RECENT_RECORDS = 2000


class Listener(Protocol):
    def take_others(self, records: Iterable[Record]) -> None:
        """The watcher's cluster has these records, which this process did not write, or wrote twice."""

    def take_loss(self) -> None:
        """Records that Kafka had acknowledged are gone."""


class Readback:
    """Of one cluster's records in one partition."""

    def __init__(self, topic: str, partition: int, cluster: str) -> None:
        self.topic, self._partition, self._cluster = topic, partition, cluster
        self.mark = Mark(0, 0)  # The log is known up to here.
        self.is_in_doubt = False  # Kafka has failed since `mark` was last checked.

    def span(self, reader: Reader) -> Span:
        return reader.span(self.topic, self._partition)

    def holds(self, reader: Reader, mark: Mark, span: Span) -> bool:
        """Whether the log still has the marked record. One that `trim` has removed is safe in a snapshot."""
        if mark.end > span.end:
            return False
        marked = Span(max(mark.end - 1, span.start), mark.end)
        batches = reader.messages(self.topic, self._partition, marked)
        return all(crc32(batch[0].value or b"") == mark.checksum for batch in batches)

    def records(self, reader: Reader, span: Span, start: int | None) -> Iterator[Record]:
        """The cluster's records from `start` to the end of the span; without a start, the recent ones."""
        start = span.end - _RECENT_RECORDS if start is None else start
        for batch in reader.messages(self.topic, self._partition, Span(max(start, span.start), span.end)):
            for message in batch:
                # The workers report records that cannot be read.
                with suppress(ValueError, codec.NewerFormat):
                    record = codec.decode(message.value or b"")
                    if record.cluster == self._cluster and type(record) is not Malformed:
                        yield record

    def begin_at(self, reader: Reader, span: Span) -> None:
        """All of the span has been dealt with."""
        self.mark = Mark(span.end, 0)
        for batch in reader.messages(self.topic, self._partition, Span(max(span.end - 1, span.start), span.end)):
            self.mark = Mark(span.end, crc32(batch[0].value or b""))

    def needs_reading(self, offset: int) -> bool:
        """Before a record that was acknowledged at this offset can be marked."""
        return self.is_in_doubt or offset != self.mark.end

    def read_up_to(self, reader: Reader, offset: int, listener: Listener) -> None:
        """After a failure it can be called again."""
        span = self.span(reader)
        is_whole = offset >= self.mark.end and self.holds(reader, self.mark, span)
        if not is_whole:
            listener.take_loss()
        before = Span(span.start, min(offset, span.end))
        listener.take_others(self.records(reader, before, self.mark.end if is_whole else None))
        self.is_in_doubt = False

    def advance(self, offset: int, value: bytes) -> None:
        self.mark = Mark(offset + 1, crc32(value))
