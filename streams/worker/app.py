"""The Faust app: for each system a topic, an agent and a changelog-backed table.

    system     topic                     table
    katib      PREFIX.events.katib       experiments_by_status
    capsule    PREFIX.events.capsule     pool_allocations
    kueue      PREFIX.events.kueue       admitted_workloads
    ...        as streams/rules.py lists them

A table holds, for each partition that this worker owns, checkpoints and totals (see changelog.py).
"""

import asyncio
import logging
from collections.abc import AsyncIterable, Callable, Mapping
from time import monotonic
from typing import Any

import faust
from aiokafka.errors import KafkaError
from faust.types import TP

from streams.api.system import System
from streams.clock import now_ms
from streams.kafka import chunks
from streams.kafka.connection import Connection, access_denied
from streams.kafka.events import KafkaLog
from streams.sequence.partitions import PARTITIONS, Place
from streams.worker.changelog import Generation
from streams.worker.faust_internals import App, Batches, contents
from streams.worker.partition import Partition, Write

log = logging.getLogger(__name__)

# However large the state, the tables move this often while a backlog lasts.
_BACKLOG_PAUSE_SECONDS = 5


def new_app(connection: Connection, generation: Generation) -> App:
    context = connection.ssl_context()
    credentials = connection.sasl_mechanism and faust.SASLCredentials(
        username=connection.username,
        password=connection.password,
        mechanism=connection.sasl_mechanism,
        ssl_context=context,
    )
    return App(
        # Each generation is a consumer group of its own, so old and new rules never share a partition's state.
        f"{connection.layout.group_prefix}{generation}",
        broker=[f"kafka://{server}" for server in connection.broker.split(",")],
        broker_credentials=credentials or context,
        broker_client_id="kubefold",
        # The least that a broker allows by default. A needless rebalance costs time, never a wrong number.
        broker_session_timeout=6,
        broker_heartbeat_interval=1,
        broker_request_timeout=15,
        broker_rebalance_timeout=10,
        broker_commit_interval=3600,  # No offsets are committed: they are stored with the state.
        consumer_max_fetch_size=512 << 10,
        producer_request_timeout=10,
        key_serializer="raw",
        value_serializer="raw",
        store="memory://",
        table_standby_replicas=0,
        topic_partitions=PARTITIONS,
        topic_allow_declare=False,
        topic_disable_leader=True,
        web_enabled=False,
    )


class SystemAgent:
    """Folds the partitions of one system that the group has given to this worker."""

    def __init__(
        self,
        app: App,
        connection: Connection,
        generation: Generation,
        system: System,
        fail: Callable[[BaseException], None],
    ) -> None:
        self._app, self._connection, self._generation, self._fail = app, connection, generation, fail
        self._system = system
        self._topic = connection.layout.events(system.name)
        self._partitions: dict[int, Partition] = {}
        self._deletions: dict[int, list[Write]] = {}
        self._skipped_to: dict[int, tuple[int, int]] = {}
        self._progress: dict[int, tuple[int, float]] = {}
        self.folded = asyncio.Event()
        self.busy = asyncio.Lock()  # held while the table is being read or written

        raw: dict[str, Any] = {"key_type": bytes, "value_type": bytes}
        changelog = app.topic(connection.layout.changelog(system.name), acks=False, allow_empty=True, **raw)
        self.table = app.Table(system.table, changelog_topic=changelog, on_recover=self._recovered, **raw)
        app.agent(app.topic(self._topic, schema=Batches(), acks=False), name=f"fold_{system.name}")(self._fold)

    def resume_offsets(self) -> Mapping[TP, int]:
        return {TP(self._topic, number): partition.offset for number, partition in self._partitions.items()}

    async def _fold(self, batches: AsyncIterable[list[Any]]) -> None:
        """The agent. Were it to raise, Faust would drop the batch and go on with half of it applied."""
        async for batch in batches:
            try:
                partition = self._partitions.get(batch[0].partition)
                if partition and await self._continues(partition, batch[0].offset):
                    partition.fold(batch)
                    self.folded.set()
            except Exception as error:
                self._fail(error)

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
        def restored(table: chunks.Values) -> dict[int, Partition]:
            systems, found = {self._system.name: self._system}, {}
            with KafkaLog(self._connection, [self._system.name]) as kafka_log:
                for number in numbers:
                    place, held = Place(self._system.name, number), self._partitions.get(number)
                    if held is None or held.offset < kafka_log.spans[place].start:
                        found[number] = Partition.resume(place, self._generation, systems, kafka_log, table)
            return found

        async with self.busy:
            self._partitions.update(await asyncio.to_thread(restored, self._values()))
        offsets = self.resume_offsets()
        await self._app.seek({tp: offset for tp, offset in offsets.items() if tp.partition in numbers})
        self.folded.set()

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
            await asyncio.gather(*(self._publish(each, stopping) for each in list(self._partitions.values())))

    async def _publish(self, partition: Partition, stopping: bool) -> None:
        """The steps are in the order of docs/guarantees.md, which says what a crash after each one does."""
        number, now = partition.place.partition, now_ms()
        try:
            # 1. The series that changed.
            if totals := partition.totals(now):
                await self._app.write_changelog(self.table, number, totals)
            # 2. If one is due, a checkpoint.
            if checkpoint := partition.checkpoint(now, stopping=stopping):
                await self._app.write_changelog(self.table, number, checkpoint)
            # 3. Only now, what they have made needless.
            deletions = self._deletions.pop(number, [])
            if checkpoint or (totals and partition.began_chain):
                deletions += partition.superseded(self._values())
            if deletions:
                await self._app.write_changelog(self.table, number, deletions)
        except (KafkaError, faust.exceptions.ProducerSendError) as error:
            if access_denied(error):
                raise
            log.warning("could not write the table %s (%r); trying again", self.table.name, error)
            partition.writes_failed()
            await asyncio.sleep(1)
            self.folded.set()

    async def revive_stalled(self) -> None:
        """If the batch that Faust dropped was the last, no later one will show the jump."""
        now = monotonic()
        for tp, offset in self.resume_offsets().items():
            last, since = self._progress.get(tp.partition, (-1, now))
            if offset != last or offset >= self._app.log_end(tp) or self._app.rebalancing:
                self._progress[tp.partition] = offset, now
            elif now - since > 5:
                del self._progress[tp.partition]
                await self._revive(tp.partition, offset, self._app.log_end(tp))

    async def _revive(self, number: int, offset: int, end: int) -> None:
        if not await asyncio.to_thread(self._is_void, Place(self._system.name, number), offset, end):
            await self._restore({number} & self._partitions.keys())
        elif (partition := self._partitions.get(number)) and partition.offset == offset < end:
            partition.offset = end  # Until the tables reach the log's end, no new worker is ready.
            self.folded.set()

    def _values(self) -> chunks.Values:
        return chunks.Values(contents(self.table).items())
