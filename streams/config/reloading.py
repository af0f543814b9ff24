"""The rules of a long-running command, which follow its --config files."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING

from streams.errors import UserError
from streams.rules import Rules

if TYPE_CHECKING:
    from prometheus_client import Metric

log = logging.getLogger(__name__)

Files = Mapping[str, bytes]
"""The name and content of each file."""

# The files are read and compared, since a mounted ConfigMap changes by swapping a link further up the path.
_POLL_SECONDS = 1.0
# A good file can be refused for a passing reason, such as an API server that does not answer.
_RETRY_SECONDS = 30


class Reloader:
    """Run it as a job, and register it for its metrics."""

    def __init__(self, read: Callable[[], Files], build: Callable[[Files], Rules]) -> None:
        self._read, self._build = read, build
        self._files = read()
        self.rules = build(self._files)
        self.checks: list[Callable[[Rules], object]] = []  # Each may refuse new rules by raising.
        self._is_requested = False
        self._loaded_at, self._failure, self._retry_at = time.time(), "", 0.0
        self._seen: Files | str = self._files
        self._tried: Files | str = self._files

    def request(self) -> None:
        """Reload at the next look. A signal handler may call it."""
        self._is_requested = True

    def run(self, stop: threading.Event) -> None:
        while not stop.wait(_POLL_SECONDS):
            self.look()

    def look(self) -> None:
        """A change counts once two looks have seen it, so that a file that is half written does not."""
        requested, self._is_requested = self._is_requested, False
        before, self._seen = self._seen, self._read_or_explain()
        is_due = self._seen != self._tried or (self._failure and time.monotonic() > self._retry_at)
        if not requested and not (is_due and self._seen == before):
            return
        self._tried = self._seen
        failure = self._seen if isinstance(self._seen, str) else self._load(self._seen)
        if failure and (requested or failure != self._failure):
            log.error("the configuration was not reloaded, and the last good one stays in force: %s", failure)
        self._failure, self._retry_at = failure, time.monotonic() + _RETRY_SECONDS

    def _read_or_explain(self) -> Files | str:
        try:
            return self._read()
        except (OSError, UserError) as error:
            return str(error)

    def _load(self, files: Files) -> str:
        """Returns why it failed, or ""."""
        if files == self._files:
            log.info("the configuration is the same as the one in force")
        else:
            try:
                rules = self._build(files)
                rules.digest  # noqa: B018 (it builds every system, which can fail)
                for check in self.checks:
                    check(rules)
            except Exception as error:  # Whatever a file does to the loader, the process must go on.
                return str(error) if isinstance(error, UserError) else repr(error)
            self._files, self.rules = files, rules
            log.info("reloaded the configuration")
        self._loaded_at = time.time()
        return ""

    def restarting(self, work: Callable[[Rules, threading.Event], None]) -> Callable[[threading.Event], None]:
        """A job that runs `work` until its event is set, and after each reload runs it again with the new rules."""
        return partial(self._restart_on_reload, work)

    def _restart_on_reload(self, work: Callable[[Rules, threading.Event], None], stop: threading.Event) -> None:
        def end_when_outdated(rules: Rules, end: threading.Event) -> None:
            while self.rules is rules and not end.is_set() and not stop.wait(0.2):
                pass
            end.set()

        while not stop.is_set():
            rules, end = self.rules, threading.Event()
            threading.Thread(target=end_when_outdated, args=(rules, end), name="reload", daemon=True).start()
            try:
                work(rules, end)
            finally:
                end.set()

    def collect(self) -> Iterator["Metric"]:
        from prometheus_client.core import GaugeMetricFamily  # Commands that never reload start faster without it.

        name = "kubefold_config_last_reload"
        yield GaugeMetricFamily(f"{name}_successful", "0 while the --config files are refused.", not self._failure)
        yield GaugeMetricFamily(
            f"{name}_success_timestamp_seconds", "When the configuration in force was loaded.", self._loaded_at
        )
