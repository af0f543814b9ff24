"""All that reaches into Faust, for faust-streaming 0.15.3. tests/worker/test_faust_internals.py fails if it moves.

Stock Faust delivers records one at a time, at about 100 microseconds each, and resumes from the group's
committed offsets, which a crash leaves out of step with the tables. Here an agent gets each fetch of a
partition as one event, and reading resumes from the offset that is stored with the state.
"""

import asyncio
import logging
from collections.abc import Callable, Iterable, Mapping, MutableMapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from time import monotonic
from typing import Any, NamedTuple

import faust
from aiokafka import TopicPartition
from faust.transport.drivers import aiokafka as driver
from faust.types import TP

from streams.kafka.reader import FETCH_WAIT_MS, IDLE_REVIEW_MS, Reconnects

# Faust drops a record whose offset is below one that it has seen, even after a seek. Batches all get this one.
_BATCH_OFFSET = 1 << 62
# A round of fetching, folding and publishing costs as much as a hundred events, so let events gather.
_ROUND_SECONDS = 0.2
_BACKLOG_RECORDS = 500
_UNUSED_SECONDS = 2  # This often, the partitions that have no records yet are looked at.
# A service logs under its class's module unless told otherwise, and these are Faust's messages, not ours.
_FAUST_LOGGER = logging.getLogger("faust")


class Batch(NamedTuple):
    """What one fetch gave for one partition."""

    messages: list[Any]  # aiokafka's records
    reconnects: int  # `App.reconnects.count` at that time


class Batches(faust.Schema[Any, Any]):
    """The value of an event is a `Batch`."""

    def loads_key(self, app: Any, message: Any, **_: Any) -> None:
        return None

    def loads_value(self, app: Any, message: Any, **_: Any) -> Any:
        return message.value


class _ConsumerThread(driver.AIOKafkaConsumerThread):
    logger = _FAUST_LOGGER
    app: "App"
    _fetching: set[TP] | None = None
    _assignment: object = None
    _next_round = 0.0
    _unused: frozenset[TP] = frozenset()

    async def on_start(self) -> None:
        await super().on_start()
        # Faust fixes the wait at 1.5 s, and a partition that is resumed or drained sits it out.
        fetcher = self._ensure_consumer()._fetcher
        fetcher._fetch_max_wait_ms, fetcher._prefetch_backoff = FETCH_WAIT_MS, 1.0
        fetcher._fetcher_timeout = IDLE_REVIEW_MS / 1000
        self._finding_unused = asyncio.create_task(self._find_unused())

    async def _find_unused(self) -> None:
        """Most partitions have no cluster, and fetching them all would be most of an idle broker's work."""
        consumer = self._ensure_consumer()
        while True:
            await asyncio.sleep(_UNUSED_SECONDS)
            ends = {}
            with suppress(Exception):  # Whatever has failed, all are then fetched.
                events = [tp for tp in consumer.assignment() if tp.topic not in self.app.tables.changelog_topics]
                empty = [tp for tp in events if not consumer.highwater(tp)]
                if 0 < len(empty) < len(events):  # With nothing else to wait for, a first record is fetched at once.
                    ends = await asyncio.wait_for(consumer.end_offsets(empty), _UNUSED_SECONDS)
            self._unused = frozenset(tp for tp, end in ends.items() if not end)

    async def _fetch_records(
        self, consumer: Any, active_partitions: set[TP], timeout: float | None = None, max_records: int | None = None
    ) -> Any:
        # Faust skips this check, and after a fatal group error would stay alive and idle for good.
        consumer._coordinator.check_errors()
        self._pause_all_but(consumer, set(active_partitions) - self._unused)
        await asyncio.sleep(self._next_round - monotonic())
        fetched = await super()._fetch_records(consumer, active_partitions, timeout, max_records)
        self.app.reconnects.look(consumer)
        changelogs = self.app.tables.changelog_topics
        if fetched and changelogs.isdisjoint(tp.topic for tp in fetched):
            in_backlog = sum(map(len, fetched.values())) >= _BACKLOG_RECORDS
            self._next_round = 0 if in_backlog else monotonic() + _ROUND_SECONDS
        return {tp: records if tp.topic in changelogs else [self._as_one(records)] for tp, records in fetched.items()}

    def _as_one(self, records: list[Any]) -> Any:
        return replace(records[-1], offset=_BATCH_OFFSET, value=Batch(records, self.app.reconnects.count))

    def _pause_all_but(self, consumer: Any, active: set[TP]) -> None:
        """Faust's own pause only stops delivery: aiokafka would go on asking for every changelog."""
        assignment = consumer._subscription.subscription.assignment
        if assignment and (active != self._fetching or assignment is not self._assignment):
            self._fetching, self._assignment = active, assignment
            consumer.pause(*(assignment.tps - active))
            consumer.resume(*(tp for tp in assignment.tps if tp in active))

    async def seek_assigned(self, offsets: Mapping[TP, int]) -> None:
        consumer = self._ensure_consumer()
        for tp in consumer.assignment() & offsets.keys():
            consumer.seek(TopicPartition(*tp), offsets[tp])


class _Consumer(driver.Consumer):
    logger = _FAUST_LOGGER
    _thread: _ConsumerThread
    app: "App"

    def _new_consumer_thread(self) -> _ConsumerThread:
        return _ConsumerThread(self, loop=self.loop, beacon=self.beacon)

    async def seek_to_committed(self) -> Mapping[TP, int]:
        await self.app.seek(self.app.resume_offsets())
        return {}


class _Transport(driver.Transport):
    Consumer = _Consumer


class App(faust.App):
    """`resume_offsets` gives, for each event partition, the offset of the next record that its state needs."""

    logger = _FAUST_LOGGER
    resume_offsets: Callable[[], Mapping[TP, int]]

    @cached_property
    def reconnects(self) -> Reconnects:
        return Reconnects()

    def _new_transport(self) -> _Transport:
        return _Transport(self.conf.broker_consumer, self, loop=self.loop)

    def _create_directories(self) -> None:
        """The tables are in memory, so a worker runs on a read-only file system."""

    async def seek(self, offsets: Mapping[TP, int]) -> None:
        thread = self._consumer_thread()
        await thread.call_thread(thread.seek_assigned, offsets)

    def log_end(self, tp: TP) -> int:
        """As of the last fetch; 0 if there has been none."""
        try:
            return self._consumer_thread().highwater(TopicPartition(*tp)) or 0
        except AssertionError:  # aiokafka's way of saying that the partition has just been revoked
            return 0

    async def write_changelog(self, table: Any, partition: int, writes: Iterable[tuple[bytes, bytes | None]]) -> None:
        """Set keys, or delete them, and raise unless Kafka has them all.

        `table[key] = value` works only inside an event, and only logs a write that the broker rejects.
        """
        writes = list(writes)
        topic = table.changelog_topic_name
        sent = [await self.producer.send(topic, key, value, partition, None, None) for key, value in writes]
        await asyncio.gather(*sent)
        for key, value in writes:
            if value is None:
                contents(table).pop(key, None)
            else:
                contents(table)[key] = value
                table.data._key_partition[key] = partition  # so that it goes when the partition does

    async def leave_group(self) -> None:
        """At once: an orderly `stop` takes seconds, and nothing is left to flush."""
        thread = self._consumer_thread()
        coordinator = thread._ensure_consumer()._coordinator
        # Or it joins again if the process is slow to end, and the others wait out that member's session.
        coordinator.request_rejoin = lambda: None
        await thread.call_thread(coordinator._maybe_leave_group)

    def crash_reason_of_any(self) -> BaseException | None:
        """A service that crashes stops itself and its parents, but not the process."""
        services: list[Any] = [self, self.consumer, self._fetcher, self._consumer_thread(), self._recovery]
        return next((service.crash_reason for service in services if service.crashed), None)

    def recovery_progress(self) -> int:
        """A number that changes while changelogs are being read."""
        return sum(filter(None, self._recovery.active_offsets.values()))

    @property
    def _recovery(self) -> Any:
        return self.tables.recovery  # type: ignore[attr-defined]

    def _consumer_thread(self) -> _ConsumerThread:
        assert isinstance(self.consumer, _Consumer)
        return self.consumer._thread


def contents(table: Any) -> MutableMapping[bytes, bytes]:
    """The table's own dictionary."""
    data: MutableMapping[bytes, bytes] = table.data.data
    return data
