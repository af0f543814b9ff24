"""A worker: the folding process, a copy of all the tables, and the web view of that copy."""

import asyncio
import logging
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from time import monotonic

from aiohttp import web
from prometheus_client import CollectorRegistry

from streams.exposition.tables import Export
from streams.kafka.admin import Admin
from streams.kafka.connection import Connection, KafkaUnavailable
from streams.kafka.reader import Reader
from streams.kafka.writer import Message, Writer
from streams.rules import Rules
from streams.web.server import Endpoint, serving
from streams.worker import control, view
from streams.worker.changelog import END
from streams.worker.follower import MAX_BEHIND_SECONDS, Follower
from streams.worker.supervisor import Orders, Supervisor
from streams.worker.tasks import until_one_ends
from streams.worker.telemetry import register_telemetry

log = logging.getLogger(__name__)


class Worker:
    def __init__(
        self, connection: Connection, rules: Callable[[], Rules], export: Export, configure_logging: Callable[[], None]
    ) -> None:
        self._connection, self._export = connection, export
        self._current_rules, self._rules = rules, rules()
        self._configure_logging = configure_logging
        self._supervisor = Supervisor()
        self._topic_ids: Mapping[str, str] = {}
        self.follower = self._prepare()

    def run(
        self, endpoint: Endpoint, registry: CollectorRegistry, page: list[web.RouteDef], stop: threading.Event
    ) -> None:
        register_telemetry(registry, lambda: self.follower, self._supervisor)
        asyncio.run(self._serve(endpoint, registry, page, stop))

    def _prepare(self) -> Follower:
        """Make the topics, and find the present generation."""
        connection, layout = self._connection, self._connection.layout
        with Admin(connection) as admin:
            admin.ensure_topics()
            admin.require_group_access()
            self._topic_ids = admin.topic_ids()
        with Reader(connection) as reader:
            stored = reader.latest(layout.control)
            ends = reader.ends([(layout.changelog(place.system), place.partition) for place in layout.places])
        identity = control.identity(layout, self._topic_ids)
        control.check_identity(layout, stored.get(control.LOG_KEY), identity)
        with Writer(connection) as writer:
            # A changelog's last record may have been compacted away, and its readers would wait for it.
            writer.write(Message(*partition, *END) for partition, end in ends.items() if end)
            if extended := control.extended(stored.get(control.LOG_KEY), identity):
                writer.write([control.message(layout, extended)])
        rebuild = control.rebuild_number(stored.get(control.REBUILD_KEY))
        return Follower(connection, control.generation(self._rules.digest, identity, rebuild), self._supervisor.restart)

    async def _serve(
        self, endpoint: Endpoint, registry: CollectorRegistry, page: list[web.RouteDef], stop: threading.Event
    ) -> None:
        routes = view.routes(lambda: self.follower, self._export) + page
        async with serving(endpoint, registry, lambda: self.follower.not_ready(), routes):
            log.info("serving %s/metrics", endpoint.url)
            work = asyncio.create_task(self._work())
            work.add_done_callback(lambda _: stop.set())
            await asyncio.to_thread(stop.wait)
            work.cancel()
            with suppress(asyncio.CancelledError):
                await work

    async def _work(self) -> None:
        while True:
            folding = self._supervisor.run(self._orders)
            await until_one_ends(self.follower.run(), folding, self._follow_reloads(), self._topics_replaced())
            log.warning("a topic was deleted; the tables are read, or folded, afresh")
            while True:
                with suppress(KafkaUnavailable):
                    self.follower = await asyncio.to_thread(self._prepare)
                    break

    def _orders(self) -> Orders:
        return Orders(self._connection, self._rules, self.follower.newest.generation, self._configure_logging)

    async def _follow_reloads(self) -> None:
        """New rules are a new generation, so the old one is served until that has caught up."""
        while True:
            await asyncio.sleep(0.5)
            if (rules := self._current_rules()).digest != self._rules.digest:
                self._rules = rules
                self.follower.follow(self.follower.newest.generation._replace(rules=rules.digest))
                self._supervisor.restart()

    async def _topics_replaced(self) -> None:
        """Returns once a topic has been deleted, since the offsets that this worker holds then mean nothing."""
        looked, cut_off = monotonic(), False
        await asyncio.sleep(MAX_BEHIND_SECONDS)
        while True:
            await asyncio.sleep(1)
            in_trouble = self.follower.seconds_behind > MAX_BEHIND_SECONDS
            if in_trouble != cut_off:
                cut_off = in_trouble
                log.warning("behind the changelogs, so answering 503" if cut_off else "following the changelogs again")
            if in_trouble or monotonic() - looked > 15:
                looked = monotonic()
                with suppress(KafkaUnavailable):
                    if await asyncio.to_thread(self._present_topic_ids) != self._topic_ids:
                        return

    def _present_topic_ids(self) -> Mapping[str, str]:
        with Admin(self._connection) as admin:
            return admin.topic_ids()
