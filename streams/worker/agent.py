"""One system's Faust agent and table."""

import asyncio
import logging
from collections.abc import AsyncIterable, Callable, Mapping
from time import monotonic
from typing import Any

import faust
from aiokafka.errors import KafkaError
from faust.types import TP

from streams.clock import now_ms
from streams.errors import UserError
from streams.kafka import chunks
from streams.kafka.connection import access_denied
from streams.kafka.events import KafkaLog, MissingRecords
from streams.sequence.partitions import Place
from streams.worker.changelog import Write, names_in, withdraw
from streams.worker.faust_internals import App, Batch, Batches, contents
from streams.worker.partition import CannotFold, Partition
from streams.worker.supervisor import Orders

log = logging.getLogger(__name__)

# However large the state, the tables move this often while a backlog lasts.
_BACKLOG_PAUSE_SECONDS = 5


class SystemAgent:
    """Folds the partitions of one system that the group has given to this worker."""

    def __init__(self, app: App, orders: Orders, system: str, fail: Callable[[BaseException], None]) -> None:
        connection, rules = orders.connection, orders.rules
        self._app, self._connection, self._generation, self._fail = app, connection, orders.generation, fail
        self._rules, self._system, self._hanging = rules, system, orders.hanging
        self._topic = connection.layout.events(system)
        self._partitions: dict[int, Partition] = {}
        self._stopping: dict[int, tuple[int, str]] = {}  # the offset and cause, until the table says so
        self._deletions: dict[int, list[Write]] = {}
        self._reconnects: dict[int, int] = {}  # their count when each partition was last compared with the log
        self._skipped_to: dict[int, tuple[int, int]] = {}
        self._progress: dict[int, tuple[int, float]] = {}
        self.folded = asyncio.Event()
        self.busy = asyncio.Lock()  # held while the table is being read or written

        raw: dict[str, Any] = {"key_type": bytes, "value_type": bytes}
        changelog = app.topic(connection.layout.changelog(system), acks=False, allow_empty=True, **raw)
        table = rules.systems[system].table
        self.table = app.Table(table, changelog_topic=changelog, on_recover=self._recovered, **raw)
        app.agent(app.topic(self._topic, schema=Batches(), acks=False), name=f"fold_{system}")(self._fold)

    @property
    def size(self) -> int:
        return sum(partition.size for partition in self._partitions.values())

    def resume_offsets(self) -> Mapping[TP, int]:
        return {TP(self._topic, number): partition.offset for number, partition in self._partitions.items()}

    # Folding

    async def _fold(self, batches: AsyncIterable[Batch]) -> None:
        """The agent. Were it to raise, Faust would drop the batch and go on with half of it applied."""
        async for messages, reconnects in batches:
            number = messages[0].partition
            try:
                await self._check_log(number, reconnects)
                partition = self._partitions.get(number)
                if partition and await self._continues(partition, messages[0].offset):
                    partition.fold(messages)
                    self.folded.set()
            except CannotFold as error:
                self._stop(number, error)
            except Exception as error:
                self._fail(error)

    def _stop(self, number: int, error: UserError) -> None:
        """Give up one partition and go on with the others. The next rebalance or restart tries it again."""
        place = Place(self._system, number)
        log.error("%s has stopped, and its series are not served: %s", place, error, exc_info=error.__cause__)
        self._partitions.pop(number, None)
        self._stopping[number] = self._app.log_end(TP(self._topic, number)), str(error)
        self.folded.set()

    async def _continues(self, partition: Partition, offset: int) -> bool:
        """A jump means that Faust dropped a batch in a rebalance, or that the log was trimmed past this worker."""
        jump, number = (partition.offset, offset), partition.place.partition
        if offset <= partition.offset:
            return True
        if self._skipped_to.get(number) == jump and await asyncio.to_thread(self._is_void, partition.place, *jump):
            return self._partitions.get(number) is partition
        self._skipped_to[number] = jump
        await self._restore({number})
        return False

    def _is_void(self, place: Place, start: int, end: int) -> bool:
        """Whether only transactions' markers lie there. A jump that repeats is no proof: Faust may drop twice."""
        with KafkaLog(self._connection, [place.system]) as kafka_log:
            return kafka_log.spans[place].start <= start and not any(kafka_log.messages(place, start, end))

    async def _check_log(self, number: int, reconnects: int) -> None:
        """While the connection was down, Kafka may have lost the last records of the log or of the changelog."""
        partition = self._partitions.get(number)
        if not partition or not partition.offset or self._reconnects[number] == reconnects:
            self._reconnects[number] = reconnects
            return

        def is_intact() -> bool:
            with KafkaLog(self._connection, [self._system]) as kafka_log:
                return kafka_log.continues(partition.place, *at)

        at = partition.offset, partition.last
        intact = await asyncio.to_thread(is_intact)
        self._reconnects[number] = reconnects
        partition.writes_failed()
        self.folded.set()
        if not intact and self._partitions.get(number) is partition:
            del self._partitions[number]
            await self._restore({number})

    async def review(self) -> None:
        """Called each second, for the faults that no later batch would show."""
        for number in list(self._partitions):
            await self._check_log(number, self._app.reconnects.count)
        now = monotonic()
        for tp, offset in self.resume_offsets().items():
            last, since = self._progress.get(tp.partition, (-1, now))
            if offset != last or offset >= self._app.log_end(tp) or self._app.rebalancing:
                self._progress[tp.partition] = offset, now
            elif now - since > 5:
                del self._progress[tp.partition]
                await self._revive(tp.partition, offset, self._app.log_end(tp))

    async def _revive(self, number: int, offset: int, end: int) -> None:
        """The fold stands still short of the log's end: Faust has dropped the last batch, or only markers are left."""
        if not await asyncio.to_thread(self._is_void, Place(self._system, number), offset, end):
            await self._restore({number} & self._partitions.keys())
        elif (partition := self._partitions.get(number)) and partition.offset == offset < end:
            partition.offset = end  # Until the tables reach the log's end, no new worker is ready.
            self.folded.set()

    # Resuming

    async def _recovered(self) -> None:
        """Faust has read the table's changelog for the partitions that this worker now owns."""
        try:
            owned = {tp.partition for tp in self._app.assignor.assigned_actives() if tp.topic == self._topic}
            self._partitions = {number: each for number, each in self._partitions.items() if number in owned}
            await self._restore(owned)
            table = self._values()
            for number, partition in self._partitions.items():
                partition.check_table(table)
                self._deletions[number] = partition.abandoned(table, now_ms())
        except Exception as error:
            self._fail(error)

    async def _restore(self, numbers: set[int]) -> None:
        def restored(table: chunks.Values) -> dict[int, Partition | UserError]:
            found: dict[int, Partition | UserError] = {}
            with KafkaLog(self._connection, [self._system]) as kafka_log:
                for number in numbers:
                    place, held = Place(self._system, number), self._partitions.get(number)
                    if str(place) in self._hanging:
                        found[number] = CannotFold("folding it has hung twice; the worker's log shows where")
                    elif held is None or held.offset < kafka_log.spans[place].start:
                        try:
                            found[number] = Partition.resume(place, self._generation, self._rules, kafka_log, table)
                        except (CannotFold, MissingRecords) as error:
                            found[number] = error
            return found

        async with self.busy:
            reconnects = self._app.reconnects.count
            for number, result in (await asyncio.to_thread(restored, self._values())).items():
                if isinstance(result, Partition):
                    self._partitions[number], self._reconnects[number] = result, reconnects
                    self._stopping.pop(number, None)
                else:
                    self._stop(number, result)
        offsets = self.resume_offsets()
        await self._app.seek({tp: offset for tp, offset in offsets.items() if tp.partition in numbers})
        self.folded.set()

    # Writing the table

    async def publish_forever(self) -> None:
        while True:
            await self.folded.wait()
            self.folded.clear()
            await self.publish()
            due = monotonic() + _BACKLOG_PAUSE_SECONDS
            await asyncio.sleep(0.05)
            while (
                monotonic() < due
                and self._is_behind()
                and not any(each.owes_totals for each in self._partitions.values())
            ):
                await asyncio.sleep(0.05)

    def _is_behind(self) -> bool:
        return any(self._app.log_end(tp) > offset for tp, offset in self.resume_offsets().items())

    async def publish(self, *, stopping: bool = False) -> None:
        async with self.busy:
            await asyncio.gather(*(self._publish(number, stopping) for number in {*self._partitions, *self._stopping}))

    async def _publish(self, number: int, stopping: bool) -> None:
        partition = self._partitions.get(number)
        try:
            await (self._publish_state(partition, stopping) if partition else self._publish_stop(number))
        except CannotFold as error:
            self._stop(number, error)
        except (KafkaError, faust.exceptions.ProducerSendError) as error:
            if access_denied(error):
                raise
            log.warning("could not write the table %s (%r); trying again", self.table.name, error)
            if partition:
                partition.writes_failed()
            await asyncio.sleep(1)
            self.folded.set()

    async def _publish_state(self, partition: Partition, stopping: bool) -> None:
        """The steps are in the order of docs/guarantees.md, which says what a crash after each one does."""
        number, now = partition.place.partition, now_ms()

        async def write(writes: list[Write]) -> bool:
            """Also tells whether to go on: meanwhile the fold may have stopped with half a batch in its state."""
            if writes:
                await self._app.write_changelog(self.table, number, writes)
            return self._partitions.get(number) is partition

        if not await write(partition.corrections):
            return
        partition.corrections = []
        # 1. The series that changed.
        if not await write(totals := partition.totals(now)):
            return
        began_chain = totals and partition.began_chain
        # 2. If one is due, a checkpoint.
        await write(checkpoint := partition.checkpoint(now, stopping=stopping))
        # 3. Only now, what they have made needless.
        superseded = partition.superseded(self._values()) if checkpoint or began_chain else []
        await write(self._deletions.pop(number, []) + superseded)

    async def _publish_stop(self, number: int) -> None:
        if number in self._stopping:
            table, (end, cause) = self._values(), self._stopping[number]
            # Should the fold get further some day, its series come back no earlier than where they were.
            offset = max([end, *(name.offset for name in names_in(table, number))])
            writes = withdraw(table, self._generation, number, offset, cause, now_ms())
            await self._app.write_changelog(self.table, number, writes)
            self._stopping.pop(number, None)

    def _values(self) -> chunks.Values:
        return chunks.Values(contents(self.table).items())
