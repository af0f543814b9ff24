"""The way into the log for one cluster and system."""

import threading

from streams.clock import now_ms
from streams.kafka.layout import Layout
from streams.kafka.writer import Message
from streams.sequence import codec
from streams.sequence.partitions import place_of
from streams.sequence.records import Record
from streams.watch.outbox import Outbox


class Channel:
    """Hold `lock` from `now` to `write`: then times never run backwards, and a cursor never leads its records."""

    def __init__(self, cluster: str, system: str, layout: Layout, outbox: Outbox) -> None:
        self.cluster = cluster
        self.system = system
        self.outbox = outbox
        self.lock = threading.Lock()
        self.has_news = False  # asks for a heartbeat at once
        self.is_closed = False
        self._topic = layout.events(system)
        self._partition = place_of(system, cluster).partition
        self._time = 0

    def now(self) -> int:
        self._time = max(self._time, now_ms())
        return self._time

    def write(self, record: Record) -> None:
        if not self.is_closed:
            self.outbox.put(Message(self._topic, self._partition, None, codec.encode(record)))
