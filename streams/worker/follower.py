"""Follows the changelogs of all tables, so that every worker can serve the whole answer.

It reads them outside the consumer group. Faust's global tables stand still during a rebalance, and
cannot tell how far behind they are.
"""

import asyncio
import logging
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from time import monotonic
from typing import Any

from aiokafka import TopicPartition
from aiokafka.errors import KafkaError

from streams.kafka.connection import Connection
from streams.kafka.reader import (
    FETCH_WAIT_MS,
    IDLE_REVIEW_MS,
    Reconnects,
    fingerprint,
    look_up_topics,
    new_consumer,
    stop_consumer,
)
from streams.kafka.workers import Generation
from streams.sequence.partitions import Place
from streams.worker import control
from streams.worker.replica import Changelog, Replica
from streams.worker.tasks import until_one_ends

log = logging.getLogger(__name__)

MAX_BEHIND_SECONDS = 5


class Follower:
    def __init__(self, connection: Connection, generation: Generation, on_rebuild: Callable[[], None]) -> None:
        layout = connection.layout
        self._connection = connection
        self._on_rebuild = on_rebuild
        self._control = TopicPartition(layout.control, 0)
        self._places = {TopicPartition(layout.changelog(each.system), each.partition): each for each in layout.places}
        self._events = {TopicPartition(layout.events(each.system), each.partition): each for each in layout.places}
        self._changelogs = {place: Changelog() for place in layout.places}
        self.newest = Replica(generation, self._changelogs)
        self.served: Replica | None = None  # an older generation, while the newest catches up
        self.log_ends: Mapping[Place, int] = {}
        self._goal: Mapping[Place, int] | None = None  # what the newest must reach before it is served
        self._goal_set, self._last_chase = 0.0, float("inf")  # when, and how long the goal before it took
        self._read_to: dict[Any, int] = {}
        self._last_read: dict[Any, str] = {}  # the fingerprint of the record before `_read_to`
        self._probes: deque[tuple[float, Mapping[Any, int]]] = deque(maxlen=10)  # when, and the ends just after
        self._current_at = float("-inf")
        self._ahead_of_log = False

    @property
    def seconds_behind(self) -> float:
        """At most this far behind the changelogs."""
        return monotonic() - self._current_at

    def lag(self) -> dict[Place, int]:
        """For each partition that has a log, the records that are not yet in the newest tables."""
        offsets = self.newest.offsets()
        return {place: max(0, end - offsets[place]) for place, end in self.log_ends.items() if end}

    def stopped(self) -> dict[Place, str]:
        """The partitions whose fold cannot go on, with the cause."""
        return (self.served or self.newest).stopped()

    def not_ready(self) -> str | None:
        if self.seconds_behind > MAX_BEHIND_SECONDS:
            return "this worker's copy of the tables is not known to be current"
        if not self.served:
            return "the tables have not yet caught up with the log"
        if self._ahead_of_log or any(copy.is_refolding for copy in self.served.partitions.values()):
            return "Kafka has lost records that were already folded, so the tables are being folded again"
        return None

    def follow(self, generation: Generation) -> None:
        """Serve this generation as soon as it has caught up, and the present one until then."""
        served = self.served
        self.newest = served if served and served.generation == generation else Replica(generation, self._changelogs)
        self._goal = None
        if self._current_at > 0:
            self.newest.catch_up()

    async def run(self) -> None:
        """Until cancelled. It outlasts any outage of Kafka."""
        while True:
            consumer = new_consumer(
                self._connection,
                auto_offset_reset="earliest",
                fetch_max_wait_ms=FETCH_WAIT_MS,
                consumer_timeout_ms=IDLE_REVIEW_MS,
                retry_backoff_ms=250,
            )
            try:
                await until_one_ends(self._use(consumer), patience=1)
            except (KafkaError, OSError) as error:
                log.debug("following the changelogs failed: %r", error)
            finally:
                await stop_consumer(consumer)
            await asyncio.sleep(0.5)

    async def _use(self, consumer: Any) -> None:
        await consumer.start()
        consumer.assign([*self._places, self._control])
        look_up_topics(consumer, {partition.topic for partition in self._events})
        await until_one_ends(self._read(consumer), self._probe(consumer), patience=0.1)

    async def _read(self, consumer: Any) -> None:
        reconnects, unchecked = Reconnects(), self._step_back(consumer)
        reconnects.look(consumer)
        while True:
            fetched = await consumer.getmany(timeout_ms=1000)
            if reconnects.look(consumer):
                unchecked = self._step_back(consumer, fetched)
                continue
            for partition, messages in fetched.items():
                if partition in unchecked:
                    unchecked.remove(partition)
                    if fingerprint(messages.pop(0)) != self._last_read[partition]:
                        self._start_over(consumer, partition)
                        continue
                if messages:
                    self._take(partition, messages)
            # At the start, most of what is read is deleted again further on: do not apply it.
            if self._current_at > 0:
                self._catch_up([self._places[partition] for partition in fetched if partition in self._places])
            self._review()

    def _step_back(self, consumer: Any, dropped: Iterable[Any] = ()) -> set[Any]:
        """Read each partition's last record again. If it is another now, Kafka has lost some in the meantime."""
        for partition in {*dropped, *self._read_to}:
            consumer.seek(partition, self._read_to.get(partition, 1) - 1)
        return set(self._read_to)

    def _start_over(self, consumer: Any, partition: Any) -> None:
        consumer.seek(partition, 0)
        del self._read_to[partition]
        if partition in self._places:
            self._changelogs[self._places[partition]] = Changelog()
        self._current_at = float("-inf")

    def _take(self, partition: Any, messages: list[Any]) -> None:
        for message in messages:
            if partition == self._control:
                self._note_control(message)
            elif message.key:
                self._changelogs[self._places[partition]].put(message.key, message.value)
        self._read_to[partition], self._last_read[partition] = messages[-1].offset + 1, fingerprint(messages[-1])

    async def _probe(self, consumer: Any) -> None:
        # Most partitions have no cluster, and asking for them all would be most of an idle broker's work.
        unused: set[Any] = set()
        while True:
            asked, folded = monotonic(), (self.served or self.newest).offsets()
            followed = [*(self._places.keys() - unused), self._control]
            ends = await asyncio.wait_for(consumer.end_offsets([*followed, *self._events]), 4)
            self.log_ends = {place: ends.pop(partition) for partition, place in self._events.items()}
            empty = {each for each, place in self._places.items() if not (self.log_ends[place] or ends.get(each))}
            was_unused, unused = unused, empty - self._read_to.keys() if any(self.log_ends.values()) else set()
            consumer.pause(*(unused - was_unused))
            consumer.resume(*(was_unused - unused))
            if was_unused - unused:
                continue  # Their changelogs may have begun too.
            self._ahead_of_log = self._is_past_the_log(folded)
            goal = self._goal or self.log_ends
            self._goal_set = self._goal_set if self._goal else asked
            self._goal = {place: min(goal[place], end) for place, end in self.log_ends.items()}
            if self._probes and any(ends.get(each, 0) < end for each, end in self._probes[-1][1].items()):
                self._probes.clear()  # They wait for records that Kafka has lost.
            self._probes.append((asked, ends))
            self._review()
            await asyncio.sleep(1)

    def _is_past_the_log(self, offsets: Mapping[Place, int]) -> bool:
        return any(offsets[place] > end for place, end in self.log_ends.items())

    def _note_control(self, message: Any) -> None:
        if message.key == control.REBUILD_KEY:
            number = control.rebuild_number(message.value)
            if number > self.newest.generation.rebuild:
                self.follow(self.newest.generation._replace(rebuild=number))
                self._on_rebuild()

    def _catch_up(self, places: list[Place] | None = None) -> None:
        self.newest.catch_up(places)
        if self.served and self.served is not self.newest:
            self.served.catch_up(places)

    def _review(self) -> None:
        while self._probes and all(self._read_to.get(each, 0) >= end for each, end in self._probes[0][1].items()):
            if self._current_at < 0:
                self._catch_up()
                # They may only be newer than the last probe. The next one will tell.
                self._ahead_of_log = self._is_past_the_log((self.served or self.newest).offsets())
            self._current_at = self._probes.popleft()[0]
        newest, served = self.newest, self.served
        caught_up = served is not newest and self._current_at > 0 and self._goal and newest.has_reached(self._goal)
        if caught_up and served is None and MAX_BEHIND_SECONDS < monotonic() - self._goal_set < self._last_chase:
            # The log has moved on, and other workers may serve higher counters. Chase it for as long as that gains.
            self._goal, self._last_chase = None, monotonic() - self._goal_set
        elif caught_up and (served is None or self._ahead_of_log or newest.has_reached(served.offsets())):
            log.info("the tables have caught up with the log (generation %s)", newest.generation)
            self.served = newest
