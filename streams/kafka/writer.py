"""Writing to Kafka."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, Self

from kafka import KafkaProducer
from kafka.errors import KafkaError

from streams.clock import now_ms
from streams.kafka.connection import Connection, KafkaUnavailable
from streams.kafka.layout import Layout
from streams.sequence import codec
from streams.sequence.partitions import place_of_record
from streams.sequence.records import Record

# One batch is on its way while the next fills. With more waiting, kafka-python wakes its sender for every record.
_MAX_UNACKNOWLEDGED_BYTES = 2 << 20


class Message(NamedTuple):
    topic: str
    partition: int
    key: bytes | None
    value: bytes | None  # None deletes the key from a compacted topic


def message_for(record: Record, layout: Layout) -> Message:
    place = place_of_record(record)
    return Message(layout.events(place.system), place.partition, None, codec.encode(record))


class Writer:
    def __init__(self, connection: Connection, *, timeout: float = 30, now: Callable[[], int] = now_ms) -> None:
        """`now` stamps the messages. Kafka refuses those that are more than an hour ahead of its own clock."""
        self._connection, self._now = connection, now
        with connection.explaining(KafkaError, OSError):
            self._producer = KafkaProducer(
                **connection.client_settings(),
                acks="all",
                enable_idempotence=True,
                compression_type="zstd",
                batch_size=1 << 20,
                linger_ms=20,  # about the time that it takes to fill a batch
                max_request_size=2 * codec.MAX_OBJECT_BYTES,
                allow_auto_create_topics=False,
                metrics_enabled=False,
                bootstrap_timeout_ms=5000,
                reconnect_backoff_max_ms=1000,
                max_block_ms=int(timeout * 1000),
                request_timeout_ms=int(timeout * 500),
                delivery_timeout_ms=int(timeout * 1000),
            )
        self._timeout = timeout

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._producer.close(timeout=1)

    def write(self, messages: Iterable[Message]) -> None:
        """Returns once Kafka has acknowledged them all. After a failure, any of them may have arrived."""
        deque(self._offsets(messages), maxlen=0)

    def append(self, messages: Iterable[Message]) -> list[int]:
        """As `write`, and gives the offset of each."""
        offsets = list(self._offsets(messages))
        if -1 in offsets:  # A broker answers so to a repeat whose first copy it no longer remembers.
            raise KafkaUnavailable(f"Kafka at {self._connection.broker} did not say where it has put some records")
        return offsets

    def _offsets(self, messages: Iterable[Message]) -> Iterator[int]:
        waiting: deque[tuple[Any, int]] = deque()
        size = 0
        with self._connection.explaining(KafkaError, OSError):
            for topic, partition, key, value in messages:
                sent = self._producer.send(topic, value, key, partition=partition, timestamp_ms=self._now())
                waiting.append((sent, len(value or b"")))
                size += waiting[-1][1]
                while size > _MAX_UNACKNOWLEDGED_BYTES:
                    future, length = waiting.popleft()
                    yield (future.value if future.succeeded() else future.get(2 * self._timeout)).offset
                    size -= length
            self._producer.flush(2 * self._timeout)
            for future, _ in waiting:
                yield (future.value if future.succeeded() else future.get(self._timeout)).offset
