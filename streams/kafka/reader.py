"""Reading Kafka partitions outside any consumer group. It uses aiokafka, which parses records in C."""

import asyncio
from collections.abc import Awaitable, Iterable, Iterator
from functools import partial
from typing import Any, Self, TypeVar
from zlib import crc32

import aiokafka.client
from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import KafkaError, OffsetOutOfRangeError
from aiokafka.protocol.metadata import MetadataRequest

from streams.errors import UserError
from streams.kafka.admin import Span
from streams.kafka.connection import Connection

# A worker's fetch outlasts the pause between a watcher's writes, or every second one would come back empty.
FETCH_WAIT_MS = 600
# aiokafka goes through all its partitions this often, besides whenever something has happened to one.
IDLE_REVIEW_MS = 5000
_PATIENCE_SECONDS = 30
T = TypeVar("T")


class RecordsDeleted(UserError):
    def __init__(self, topic: str) -> None:
        super().__init__(f"records of {topic} were deleted while they were being read: try again")


def forbid_topic_creation() -> None:
    """aiokafka has no setting for this, and a deleted topic would come back with the broker's own defaults."""
    aiokafka.client.MetadataRequest = partial(MetadataRequest, allow_auto_topic_creation=False)


def new_consumer(connection: Connection, **settings: Any) -> Any:
    """Call it with an event loop running."""
    forbid_topic_creation()
    return AIOKafkaConsumer(
        **connection.client_settings(asynchronous=True), enable_auto_commit=False, request_timeout_ms=10_000, **settings
    )


def look_up_topics(consumer: Any, topics: Iterable[str]) -> None:
    """Call it after `assign`. Left to itself, aiokafka asks for one at a time, and each request waits out a fetch."""
    for topic in topics:
        consumer._client.add_topic(topic)


def fingerprint(message: Any) -> str:
    """Tells a record from another that has got its offset after Kafka lost the end of a partition."""
    return f"{message.offset}.{crc32(message.value or b'', crc32(b'%d' % message.timestamp)):08x}"


class Reconnects:
    """Counts the times that a consumer has lost a connection. Only then can Kafka have lost what it has read."""

    def __init__(self) -> None:
        self.count = 0
        self._connections: set[object] = set()

    def look(self, consumer: Any) -> bool:
        """Whether one was lost since the last look."""
        before, self._connections = self._connections, set(consumer._client._conns.values())
        lost = not before <= self._connections
        self.count += lost
        return lost


async def stop_consumer(consumer: Any) -> None:
    """With a request under way, aiokafka's `stop` can raise CancelledError and leave its connections open."""
    for stop in consumer.stop, consumer._client.close:
        await asyncio.gather(asyncio.wait_for(stop(), 2), return_exceptions=True)


class Reader:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._loop = asyncio.new_event_loop()
        self._consumer = self._run(self._start())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._loop.run_until_complete(stop_consumer(self._consumer))
        self._loop.close()

    def span(self, topic: str, partition: int) -> Span:
        wanted = TopicPartition(topic, partition)
        self._assign(wanted)
        starts, ends = self._consumer.beginning_offsets, self._consumer.end_offsets
        return Span(self._run(starts([wanted]))[wanted], self._run(ends([wanted]))[wanted])

    def ends(self, partitions: list[tuple[str, int]]) -> dict[tuple[str, int], int]:
        return dict(self._run(self._consumer.end_offsets([TopicPartition(*each) for each in partitions])))

    def messages(self, topic: str, partition: int, span: Span, *, compacted: bool = False) -> Iterator[list[Any]]:
        """Batches of aiokafka's ConsumerRecords. Finish with one partition before starting on the next."""
        if span.start >= span.end:
            return
        wanted = TopicPartition(topic, partition)
        self._assign(wanted, span.start)
        while self._run(self._consumer.position(wanted)) < span.end:
            batch = self._run(self._fetch(wanted, span.end, compacted))
            if batch and batch[-1].offset >= span.end:
                batch = [message for message in batch if message.offset < span.end]
            if batch:
                yield batch

    def latest(self, topic: str, partition: int = 0) -> dict[bytes, bytes]:
        """The present value of each key in a partition of a compacted topic."""
        values: dict[bytes, bytes] = {}
        for batch in self.messages(topic, partition, self.span(topic, partition), compacted=True):
            for message in batch:
                values.pop(message.key, None)
                if message.key is not None and message.value is not None:
                    values[message.key] = message.value
        return values

    async def _start(self) -> Any:
        # Few bytes a fetch: they are compressed some twentyfold, and memory should follow the live state.
        consumer = new_consumer(
            self._connection, auto_offset_reset="none", fetch_max_wait_ms=10, max_partition_fetch_bytes=512 << 10
        )
        try:
            await consumer.start()
        except BaseException:
            await stop_consumer(consumer)
            raise
        return consumer

    def _assign(self, wanted: Any, offset: int = 0) -> None:
        async def assign() -> None:
            self._consumer.assign([wanted])
            self._consumer.seek(wanted, offset)
            self._consumer.pause(wanted)

        self._run(assign())

    async def _fetch(self, wanted: Any, end: int, compacted: bool) -> list[Any]:
        consumer, asked_at, answered = self._consumer, None, False
        consumer.resume(wanted)
        try:
            while not (fetched := await consumer.getmany(wanted, timeout_ms=200, max_records=2000)):
                position = await consumer.position(wanted)
                # Compaction may have removed all the records from here to the end. Assigning the partition anew
                # clears its high-water mark, so that an empty answer can be told from a slow one.
                if position >= end or (answered and position == asked_at):
                    consumer.seek(wanted, end)
                    return []
                if compacted and position != asked_at:
                    consumer.assign([wanted])
                    consumer.seek(wanted, asked_at := position)
                answered = (consumer.highwater(wanted) or 0) >= end
        except OffsetOutOfRangeError:
            raise RecordsDeleted(wanted.topic) from None
        return list(fetched[wanted])

    def _run(self, work: Awaitable[T]) -> T:
        with self._connection.explaining(KafkaError, OSError):
            return self._loop.run_until_complete(asyncio.wait_for(work, _PATIENCE_SECONDS))
