"""The way into the log for one cluster and system."""

import threading
from collections.abc import Callable

from streams.kafka.layout import Layout
from streams.kafka.writer import Message
from streams.sequence import codec
from streams.sequence.partitions import place_of
from streams.sequence.records import Record
from streams.watch.outbox import Outbox, Sequel


class Channel:
    """Hold `lock` while you change a stream and write its records, so that a cursor is never ahead of them."""

    def __init__(self, cluster: str, system: str, layout: Layout, outbox: Outbox, clock: Callable[[], int]) -> None:
        self.cluster = cluster
        self.system = system
        self.outbox = outbox
        self.topic = layout.events(system)
        self.partition = place_of(system, cluster).partition
        self.lock = threading.Lock()
        self.has_news = False  # asks for a heartbeat at once
        self.is_closed = False
        self._clock = clock

    def now(self) -> int:
        return self._clock()

    def write(self, record: Record) -> None:
        self.write_and_store(record, None)

    def write_and_store(self, record: Record, sequel: Sequel | None) -> None:
        if not self.is_closed:
            self.outbox.put(Message(self.topic, self.partition, None, codec.encode(record)), sequel)
