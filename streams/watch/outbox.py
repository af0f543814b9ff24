"""The buffer between the streams and Kafka, and the one thread that empties it."""

import logging
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import TypeVar

from prometheus_client import CollectorRegistry, Counter, Gauge

from streams.errors import UserError
from streams.kafka.admin import Admin
from streams.kafka.connection import Connection, KafkaUnavailable
from streams.kafka.reader import Reader, RecordsDeleted
from streams.kafka.writer import Message, Writer
from streams.watch.formats import Mark
from streams.watch.positions import Stored
from streams.watch.readback import Listener, Readback

log = logging.getLogger(__name__)

# A produce request costs watcher and workers as much as a hundred records, so they keep this far apart.
_SPACING_SECONDS = 0.5
_WRITE_BYTES = 4 << 20
_PACED_BYTES = 16 << 20
_WRITE_TIMEOUT_SECONDS = 10
_TOPIC_CHECK_SECONDS = 15

Sequel = Callable[[Mark], Iterable[Stored]]
"""Gives what to write to the positions topic once Kafka has acknowledged a record at this mark."""
_Entry = tuple[Message, Sequel | None]
T = TypeVar("T")


class Outbox:
    def __init__(self, connection: Connection, limit: int, registry: CollectorRegistry, now: Callable[[], int]) -> None:
        self._connection, self._now = connection, now
        self._limit = limit
        self._lock = threading.Lock()
        self._entries: list[_Entry] = []
        self._positions: dict[bytes, bytes | None] = {}
        self._bytes = 0
        self._pending = threading.Event()
        self._closing = threading.Event()
        self._abandoned = threading.Event()
        self._writer: Writer | None = None
        self._reader: Reader | None = None
        self._readbacks: Mapping[str, tuple[Readback, Listener]] = {}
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
        """The whole buffer is for when Kafka is down. While it is up, a list goes at the pace of the writes."""
        while (self.is_full or (self._bytes > _PACED_BYTES and not self.is_failing)) and not stop.wait(0.05):
            pass

    def put(self, message: Message, sequel: Sequel | None = None) -> None:
        with self._lock:
            self._entries.append((message, sequel))
            self._bytes += len(message.value or b"")
        if not self._pending.is_set():
            self._pending.set()

    def store(self, positions: Iterable[Stored]) -> None:
        """Write to the positions topic, in order."""
        with self._lock:
            for key, value in positions:
                self._positions.pop(key, None)
                self._positions[key] = value
            if self._positions:
                self._pending.set()

    def deliver(self, topic_ids: Mapping[str, str], readbacks: Mapping[str, tuple[Readback, Listener]]) -> None:
        """Runs until all is written after `close`, or until `abandon`. Both arguments are by topic."""
        self._topic_ids, self._readbacks = topic_ids, readbacks
        try:
            while not self._abandoned.is_set():
                self._pending.wait()
                last = self._closing.is_set()
                due = time.monotonic() + _SPACING_SECONDS
                with self._lock:
                    self._pending.clear()
                    entries, self._entries = self._entries, []
                for batch, size in _batches(entries):
                    self._send(batch)
                    with self._lock:
                        self._bytes -= size
                with self._lock:
                    positions, self._positions = self._positions, {}
                if positions:
                    topic = self._connection.layout.positions
                    self._retrying(partial(self._write, [Message(topic, 0, *each) for each in positions.items()]))
                if last:
                    return
                if self._closing.wait(0 if self.is_full or self._bytes > _WRITE_BYTES else due - time.monotonic()):
                    self._pending.set()
        except KafkaUnavailable:
            pass  # abandoned
        finally:
            self._drop_clients()

    def close(self) -> None:
        self._closing.set()
        self._pending.set()

    def abandon(self) -> None:
        self._abandoned.set()
        self._pending.set()

    def _send(self, batch: list[_Entry]) -> None:
        # After a failure all of the batch goes again: repeats are harmless, holes are not.
        offsets = self._retrying(partial(self._write, [message for message, _ in batch]))
        self._written.inc(len(batch))
        for (message, sequel), offset in zip(batch, offsets, strict=True):
            readback, listener = self._readbacks[message.topic]
            if readback.needs_reading(offset):
                self._retrying(partial(self._read, readback, offset, listener))
            readback.advance(offset, message.value or b"")
            if sequel:
                self.store(list(sequel(readback.mark)))

    def _write(self, messages: list[Message]) -> list[int]:
        self._writer = self._writer or Writer(self._connection, timeout=_WRITE_TIMEOUT_SECONDS, now=self._now)
        return self._writer.append(messages)

    def _read(self, readback: Readback, offset: int, listener: Listener) -> None:
        self._reader = self._reader or Reader(self._connection)
        readback.read_up_to(self._reader, offset, listener)

    def _retrying(self, work: Callable[[], T]) -> T:
        while True:
            try:
                if self.is_failing or time.monotonic() > self._topics_checked + _TOPIC_CHECK_SECONDS:
                    self._check_topics()
                result = work()
                break
            except RecordsDeleted:
                self._drop_clients()  # `trim` has overtaken the reading, which now begins where the log does.
            except KafkaUnavailable as error:
                if not self.is_failing:
                    log.warning("%s; changes are kept in memory until it is back", error)
                self.is_failing = True
                for readback, _ in self._readbacks.values():
                    readback.is_in_doubt = True
                self._drop_clients()
                if self._abandoned.wait(0.5):
                    raise
        if self.is_failing:
            log.info("Kafka is back")
        self.is_failing = False
        return result

    def _check_topics(self) -> None:
        """A topic that was made again takes writes as before, but without the lists that they continue."""
        with Admin(self._connection) as admin:
            present = admin.topic_ids()
        self._topics_checked = time.monotonic()
        for name, topic_id in self._topic_ids.items():
            if present.get(name) != topic_id:
                raise UserError(f"topic {name} has been deleted: start kubefold again, and it lists the cluster anew")

    def _drop_clients(self) -> None:
        clients: list[Writer | Reader | None] = [self._writer, self._reader]
        self._writer = self._reader = None
        for client in filter(None, clients):
            with suppress(Exception):  # It is being given up because it has failed.
                client.close()


def _batches(entries: list[_Entry]) -> Iterator[tuple[list[_Entry], int]]:
    """Empties `entries` as it goes, so that memory is freed as fast as room is made."""
    entries.reverse()
    while entries:
        batch, size = [], 0
        while entries and size < _WRITE_BYTES:
            batch.append(entries.pop())
            size += len(batch[-1][0].value or b"")
        yield batch, size
