"""The watcher: a cluster's changes go in, the records of the log come out.

Each stream has a thread, as has each sampling target, discovery and the outbox. The caller's thread
writes the heartbeats and positions. Those of one system meet under the lock of its channel.
"""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from prometheus_client import CollectorRegistry

from streams.api.system import System
from streams.errors import UserError
from streams.kafka.admin import Admin
from streams.kafka.connection import Connection
from streams.kafka.reader import Reader
from streams.kafka.writer import Message, Writer
from streams.rules import Rules
from streams.sequence.records import Record
from streams.systems.sampled.targets import Target
from streams.watch.api import Api
from streams.watch.channel import Channel
from streams.watch.credentials import Credentials
from streams.watch.discovery import Discovery
from streams.watch.epochs import ClusterEpoch
from streams.watch.outbox import Outbox
from streams.watch.positions import Positions
from streams.watch.reflector import Reflector, Surroundings
from streams.watch.sampling import sample
from streams.watch.settings import Settings
from streams.watch.sharing import left_to_custom
from streams.watch.system_watch import SystemWatch, system_shape

log = logging.getLogger(__name__)

_TICK_SECONDS = 0.25
_LAST_SAMPLES_SECONDS = 2
_FLUSH_SECONDS = 15  # Kubernetes waits 30 before it kills a Pod.


def chosen_systems(rules: Rules, names: tuple[str, ...]) -> list[System]:
    """What --config declares is watched whatever --systems says."""
    if unknown := [name for name in names if name not in (*rules.systems, "all")]:
        raise UserError(
            f"there is no system {unknown[0]!r}: --systems takes all, or some of {', '.join(rules.systems)}"
        )
    wanted = {*names, "custom"} if names else {name for name, system in rules.systems.items() if not system.opt_in}
    chosen = [
        system
        for name, system in rules.systems.items()
        if name != "sampled" and (system.kinds or system.wildcard_groups) and (name in wanted or "all" in wanted)
    ]
    if rules.config.targets:
        chosen.append(_sampled(rules))
    if not chosen:
        raise UserError(f"--systems {','.join(names)} leaves nothing to watch: add a --config that declares something")
    return chosen


def _sampled(rules: Rules) -> System:
    return replace(rules.systems["sampled"], kinds=())  # No API server has its kind.


class Watcher:
    def __init__(self, connection: Connection, rules: Rules, settings: Settings, registry: CollectorRegistry) -> None:
        """Checks the kubeconfig and reaches the cluster. Kafka is not touched before `run`."""
        self._connection = connection
        self._rules = rules
        self._settings = settings
        self._systems = chosen_systems(rules, settings.systems)
        self._api = Api(Credentials(settings.kubeconfig, settings.context), registry)
        self._discovery = Discovery(self._api, self._systems)
        self._outbox = Outbox(connection, settings.buffer_size, registry, self._api.clock.now)
        self._watches: dict[str, SystemWatch] = {}
        self._ending = threading.Event()
        self._failures: list[Exception] = []

    @property
    def is_buffering(self) -> bool:
        return self._outbox.is_failing

    def unready_reason(self) -> str | None:
        """None once every stream has had its first answer, for as long as Kafka takes the records."""
        if self._outbox.is_failing:
            return "Kafka does not answer"
        if self._api.lacks_credentials:
            return "the credentials for the API server cannot be renewed"
        if not self._watches or not all(watch.is_ready for watch in self._watches.values()):
            return "the first lists are under way"
        return "stopping" if self._ending.is_set() else None

    def run(self, stop: threading.Event) -> None:
        """Watch until `stop` is set, and then write what is left and the position."""
        topic_ids, cluster_epoch = self._open()
        names = ", ".join(system.name for system in self._systems)
        log.info("publishing %s of %s to %s", names, self._api.server, self._connection.broker)
        readbacks = {watch.channel.topic: (watch.view.readback, watch.view) for watch in self._watches.values()}
        sender = self._spawn("outbox", partial(self._outbox.deliver, topic_ids, readbacks))
        self._spawn("discovery", self._discover)
        samplers = [self._spawn("sampling", partial(self._sample, target)) for target in self._rules.config.targets]
        ended = cluster_epoch.binding.restores
        try:
            while not (stop.wait(_TICK_SECONDS) or self._failures):
                if ended != cluster_epoch.binding.restores:
                    ended = cluster_epoch.binding.restores
                    for stream in (stream for watch in self._watches.values() for stream in watch.streams):
                        if cluster_epoch.has_ended(stream.writer.epoch):
                            stream.disturb()
                for watch in self._watches.values():
                    watch.beat_if_due()
        finally:
            self._finish(sender, samplers)
        if self._failures:
            raise self._failures[0]

    def _open(self) -> tuple[dict[str, str], ClusterEpoch]:
        connection, settings, layout = self._connection, self._settings, self._connection.layout
        with Admin(connection) as admin:
            admin.ensure_topics()
            all_ids = admin.topic_ids()
        read_positions, now = partial(Positions.read, connection, settings.cluster), self._api.clock.now
        positions = read_positions()
        cluster_epoch = ClusterEpoch(
            positions, self._api.identity, self._outbox, now, read_positions, rebind=settings.rebind
        )
        with Writer(connection, now=now) as writer:
            writer.write([Message(layout.positions, 0, *positions.binding_record(cluster_epoch.binding))])
        around = Surroundings(self._api, cluster_epoch, settings.namespaces, self._discovery.doubt)
        watches, topic_ids = {}, {layout.positions: all_ids[layout.positions]}
        with Reader(connection) as reader:
            # Even without targets: it takes heartbeats to end the gauges of those that a killed watcher sampled.
            for system in self._systems if self._rules.config.targets else [*self._systems, _sampled(self._rules)]:
                channel = Channel(settings.cluster, system.name, layout, self._outbox, now)
                topic_ids[channel.topic] = all_ids[channel.topic]
                shape = system_shape(system, settings.namespaces, self._rules.config.digest)
                stored = positions.of_system(system.name, shape, all_ids[channel.topic])
                watches[system.name] = SystemWatch(system, channel, stored, around)
                watches[system.name].resume(reader)
        self._watches = watches
        return topic_ids, cluster_epoch

    def _discover(self) -> None:
        for catalogue in self._discovery.catalogues(self._ending):
            for name, watch in self._watches.items():
                if name == "custom":
                    targets = left_to_custom(watch, self._watches.values(), catalogue, self._connection)
                else:
                    targets = watch.targets(catalogue)
                watch.adjust(targets, catalogue, self._start_stream)

    def _start_stream(self, stream: Reflector) -> None:
        if not self._ending.is_set():
            self._spawn(stream.writer.resource, stream.run)

    def _sample(self, target: Target) -> None:
        sample(target, self._settings.cluster, self._emit_sample, self._ending, self._api.clock.now)

    def _emit_sample(self, record: Record) -> None:
        channel = self._watches["sampled"].channel
        self._outbox.wait_for_room(self._ending)
        with channel.lock:
            record.time = channel.now()
            channel.write(record)

    def _finish(self, sender: threading.Thread, samplers: list[threading.Thread]) -> None:
        self._ending.set()
        deadline = time.monotonic() + _LAST_SAMPLES_SECONDS
        for sampler in samplers:
            sampler.join(deadline - time.monotonic())
        for watch in self._watches.values():
            watch.close()
        self._outbox.close()
        sender.join(_FLUSH_SECONDS)
        if sender.is_alive():
            self._outbox.abandon()
            log.warning("stopping with changes that Kafka has not taken: the next start resumes from before them")

    def _spawn(self, name: str, work: Callable[[], None]) -> threading.Thread:
        def guarded() -> None:
            try:
                work()
            except Exception as error:  # `run` raises it: with a thread dead, the numbers would go stale unnoticed.
                self._failures.append(error)

        thread = threading.Thread(target=guarded, name=name, daemon=True)
        thread.start()
        return thread
