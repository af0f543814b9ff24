"""The buffer between the streams and Kafka, and the one thread that empties it."""

import logging
import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress

from prometheus_client import CollectorRegistry, Counter, Gauge

from streams.errors import UserError
from streams.kafka.admin import Admin
from streams.kafka.connection import Connection, KafkaUnavailable
from streams.kafka.writer import Message, Writer

log = logging.getLogger(__name__)

# A produce request costs watcher and workers as much as a hundred records, so they keep this far apart.
_SPACING_SECONDS = 0.5
_WRITE_BYTES = 4 << 20
_WRITE_TIMEOUT_SECONDS = 10
_TOPIC_CHECK_SECONDS = 15


class Outbox:
    def __init__(self, connection: Connection, limit: int, registry: CollectorRegistry) -> None:
        self._connection = connection
        self._limit = limit
        self._lock = threading.Lock()
        self._messages: list[Message] = []
        self._positions: dict[bytes, bytes | None] = {}
        self._bytes = 0
        self._pending = threading.Event()
        self._closing = threading.Event()
        self._abandoned = threading.Event()
        self._writer: Writer | None = None
        self._topic_ids: Mapping[str, str] = {}
        self._topics_checked = time.monotonic()
        self.is_failing = False

        def gauge(name: str, help_text: str) -> Gauge:
            return Gauge(f"kubefold_watcher_{name}", help_text, registry=registry)

        gauge("buffered_bytes", "Size of the records that wait for Kafka.").set_function(lambda: self._bytes)
        gauge("buffer_limit_bytes", "Size at which the watcher stops reading: --buffer-size.").set(limit)
        gauge("kafka_up", "0 while writes to Kafka fail, else 1.").set_function(lambda: not self.is_failing)
        self._written = Counter("kubefold_watcher_records", "Records that Kafka has acknowledged.", registry=registry)

    @property
    def is_full(self) -> bool:
        """The limit is soft: whoever sees it reached stops reading, but `put` never refuses."""
        return self._bytes >= self._limit

    def wait_for_room(self, stop: threading.Event) -> None:
        while self.is_full and not stop.wait(0.05):
            pass

    def put(self, message: Message) -> None:
        with self._lock:
            self._messages.append(message)
            self._bytes += len(message.value or b"")
        if not self._pending.is_set():
            self._pending.set()

    def store(self, positions: Iterable[tuple[bytes, bytes | None]]) -> None:
        """Write to the positions topic, in order, once Kafka has acknowledged all that was `put` before."""
        with self._lock:
            for key, value in positions:
                self._positions.pop(key, None)
                self._positions[key] = value
            if self._positions:
                self._pending.set()

    def deliver(self, topic_ids: Mapping[str, str]) -> None:
        """Runs until all is written after `close`, or until `abandon`."""
        self._topic_ids = topic_ids
        try:
            while not self._abandoned.is_set():
                self._pending.wait()
                last = self._closing.is_set()
                due = time.monotonic() + _SPACING_SECONDS
                with self._lock:
                    self._pending.clear()
                    messages, self._messages = self._messages, []
                    positions, self._positions = self._positions, {}
                for batch, size in _batches(messages):
                    self._write(batch)
                    self._written.inc(len(batch))
                    with self._lock:
                        self._bytes -= size
                if positions:
                    self._write([Message(self._connection.layout.positions, 0, *each) for each in positions.items()])
                if last:
                    return
                if self._closing.wait(0 if self.is_full else due - time.monotonic()):
                    self._pending.set()
        except KafkaUnavailable:
            pass  # abandoned
        finally:
            self._drop_writer()

    def close(self) -> None:
        self._closing.set()
        self._pending.set()

    def abandon(self) -> None:
        self._abandoned.set()
        self._pending.set()

    def _write(self, batch: list[Message]) -> None:
        """After a failure all of the batch goes again: repeats are harmless, holes are not."""
        while True:
            try:
                if self.is_failing or time.monotonic() > self._topics_checked + _TOPIC_CHECK_SECONDS:
                    self._check_topics()
                self._writer = self._writer or Writer(self._connection, timeout=_WRITE_TIMEOUT_SECONDS)
                self._writer.write(batch)
                break
            except KafkaUnavailable as error:
                if not self.is_failing:
                    log.warning("%s; changes are kept in memory until it is back", error)
                self.is_failing = True
                self._drop_writer()
                if self._abandoned.wait(0.5):
                    raise
        if self.is_failing:
            log.info("Kafka is back")
        self.is_failing = False

    def _check_topics(self) -> None:
        """A topic that was made again takes writes as before, but without the lists that they continue."""
        with Admin(self._connection) as admin:
            present = admin.topic_ids()
        self._topics_checked = time.monotonic()
        for name, topic_id in self._topic_ids.items():
            if present.get(name) != topic_id:
                raise UserError(f"topic {name} has been deleted: start kubefold again, and it lists the cluster anew")

    def _drop_writer(self) -> None:
        writer, self._writer = self._writer, None
        if writer:
            with suppress(Exception):  # It is being given up because it has failed.
                writer.close()


def _batches(messages: list[Message]) -> Iterator[tuple[list[Message], int]]:
    """Empties `messages` as it goes, so that memory is freed as fast as room is made."""
    messages.reverse()
    while messages:
        batch, size = [], 0
        while messages and size < _WRITE_BYTES:
            batch.append(messages.pop())
            size += len(batch[-1].value or b"")
        yield batch, size
