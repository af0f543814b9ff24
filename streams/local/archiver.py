"""The archiver as a child of `run` or `demo`. Whatever happens to it, the parent goes on serving /metrics."""

import logging
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import IO

from prometheus_client import CollectorRegistry, Metric
from prometheus_client.registry import Collector

from streams.archive.settings import Settings
from streams.errors import UserError
from streams.kafka.connection import Connection
from streams.local.together import run_together
from streams.rules import Rules

log = logging.getLogger(__name__)

_LAST_ROUND_SECONDS = 10
_LONGEST_PAUSE_SECONDS = 300


@dataclass(frozen=True)
class Orders:
    """Sent through a pipe, since they hold the Kafka password."""

    connection: Connection
    store: str
    settings: Settings
    require_rules: Callable[..., None]  # a `RulesCheck`
    configure_logging: Callable[[], None]


class ArchiverProcess(Collector):
    """Register it, and the child's telemetry is served with the parent's."""

    def __init__(self, orders: Orders) -> None:
        self.orders = orders
        self._unready: str | None = "the archiver is starting"
        self._telemetry: list[Metric] = []

    def not_ready(self) -> str | None:
        return self._unready

    def collect(self) -> Iterable[Metric]:
        return self._telemetry

    def run(self, rules: Rules, stop: threading.Event) -> None:
        pause = 1
        while not stop.is_set():
            status = self._run_once(rules, stop)
            if not stop.is_set():
                log.error("the archiver ended with status %d; starting it again in %d s", status, pause)
                stop.wait(pause)
                pause = min(4 * pause, _LONGEST_PAUSE_SECONDS)

    def _run_once(self, rules: Rules, stop: threading.Event) -> int:
        command = sys.executable, "-P", "-m", "streams.local.archiver"
        # The end of its input stops it, also when this process is killed.
        child = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, process_group=0)
        assert child.stdin and child.stdout
        threading.Thread(target=self._listen, args=[child.stdout], name="archiver", daemon=True).start()
        with suppress(BrokenPipeError), child.stdin:
            child.stdin.write(pickle.dumps((self.orders, rules)))
            child.stdin.flush()
            while child.poll() is None and not stop.wait(0.5):
                pass
        with suppress(subprocess.TimeoutExpired):
            child.wait(_LAST_ROUND_SECONDS)
        child.kill()
        return child.wait()

    def _listen(self, pipe: IO[bytes]) -> None:
        with pipe, suppress(EOFError, pickle.UnpicklingError):
            while True:
                self._unready, self._telemetry = pickle.load(pipe)


def main() -> None:
    from streams.archive.follower import Archiver

    signal.signal(signal.SIGTTOU, signal.SIG_IGN)  # It logs to the terminal from a process group of its own.
    orders, rules = pickle.load(sys.stdin.buffer)
    orders.configure_logging()
    registry, stop = CollectorRegistry(), threading.Event()

    def report(stop: threading.Event) -> None:
        with suppress(BrokenPipeError):
            while not stop.wait(0.5):
                pickle.dump((archiver.not_ready(), list(registry.collect())), sys.stdout.buffer)
                sys.stdout.buffer.flush()

    def await_end_of_input() -> None:
        os.read(sys.stdin.fileno(), 1)
        stop.set()

    threading.Thread(target=await_end_of_input, daemon=True).start()
    try:
        archiver = Archiver(orders.connection, orders.store, orders.settings, orders.require_rules, registry)
        run_together([partial(archiver.run, rules), report], stop)
    except UserError as error:
        log.error("%s", error)
        sys.exit(2)


if __name__ == "__main__":
    main()
