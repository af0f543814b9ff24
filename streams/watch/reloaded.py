"""The watcher of a command, which each reload of the configuration replaces by another."""

import threading
from collections.abc import Iterable

from prometheus_client import CollectorRegistry, Metric
from prometheus_client.registry import Collector

from streams.config.reloading import Reloader
from streams.errors import UserError
from streams.kafka.connection import Connection
from streams.rules import Rules
from streams.watch.settings import Settings
from streams.watch.watcher import Watcher


class ReloadedWatcher(Collector):
    """Each watcher resumes where the last one stopped, as after a restart. Register this for their telemetry."""

    def __init__(self, connection: Connection, reloader: Reloader, settings: Settings) -> None:
        self._connection, self._settings = connection, settings
        self._watcher, self._registry = self._new_watcher(reloader.rules)
        self._prepared = {reloader.rules: (self._watcher, self._registry)}
        reloader.checks.append(self._prepare)
        self.run = reloader.restarting(self._run_with)

    def unready_reason(self) -> str | None:
        return self._watcher.unready_reason()

    def collect(self) -> Iterable[Metric]:
        return self._registry.collect()

    def _prepare(self, rules: Rules) -> None:
        """All that can go wrong is tried while the present watcher still runs."""
        if self._watcher.is_buffering:
            raise UserError("Kafka does not answer, and a new watcher would lose the buffered changes, so it must wait")
        self._prepared = {rules: self._new_watcher(rules)}

    def _new_watcher(self, rules: Rules) -> tuple[Watcher, CollectorRegistry]:
        registry = CollectorRegistry()
        return Watcher(self._connection, rules, self._settings, registry), registry

    def _run_with(self, rules: Rules, stop: threading.Event) -> None:
        prepared = self._prepared.get(rules)
        self._watcher, self._registry = prepared or self._new_watcher(rules)
        self._watcher.run(stop)
