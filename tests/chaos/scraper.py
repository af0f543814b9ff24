"""Scrapes every worker throughout a run, and notes whatever a Prometheus behind a load balancer must never see."""

import threading
import time
from collections import Counter, deque
from contextlib import contextmanager

from prometheus_client.parser import text_string_to_metric_families

from tests.chaos.load import FAMILIES

CLUSTERS = ("east", "west")
SCRAPE_INTERVAL = 10  # between scrapes that may reach different workers


def recounted(text):
    """For each watched cluster, the series that the load recounts, keyed as it keys them."""
    found = {cluster: Counter() for cluster in CLUSTERS}
    lines = "".join(line for line in text.splitlines(keepends=True) if line.startswith(FAMILIES))
    for family in text_string_to_metric_families(lines):
        for name, labels, value, *_ in family.samples:
            key = name, *(labels[each] for each in ("cluster_queue", "namespace", "status") if each in labels)
            if labels["cluster"] in found and value:
                found[labels["cluster"]][key] = value
    return found


def counters(text):
    """Every counter, and every part of a histogram."""
    lines = (line.rpartition(" ") for line in text.splitlines() if not line.startswith("#"))
    suffixes = ("_total", "_bucket", "_count", "_sum")
    return {name: float(value) for name, _, value in lines if name.partition("{")[0].endswith(suffixes)}


class Scraper:
    def __init__(self, workers, load):
        self._workers, self._load = workers, load
        self.violations = []
        self.rounds = self.rounds_answered = self.scrapes = self.scrapes_answered = 0
        self._last_of, self._recent, self._floor = {}, deque(), {}
        self._may_fall = False
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._thread.join()

    @contextmanager
    def letting_counters_fall(self):
        """While the log lacks records that had been counted. By the end, they must be back where they were."""
        self._may_fall = True
        yield
        time.sleep(2)  # for a scrape that is under way
        self._may_fall = False

    def _run(self):
        try:
            while not self._stop.wait(0.3):
                answers = [self._scrape(worker) for worker in list(self._workers())]
                self.rounds += 1
                self.rounds_answered += any(answers)
                self.scrapes += len(answers)
                self.scrapes_answered += sum(answers)
        except Exception as error:
            self.violations.append(f"the scraper failed: {error!r}")

    def _scrape(self, worker):
        began = time.monotonic()
        try:
            text = worker.metrics(timeout=2)
        except (AssertionError, OSError):
            return False
        now = counters(text)
        while self._recent and self._recent[0][0] <= began - SCRAPE_INTERVAL:
            for name, value in self._recent.popleft()[1].items():
                self._floor[name] = max(value, self._floor.get(name, 0))
        # A counter that is missing has fallen too: the answer was partial.
        for earlier, whose in (self._floor, "any worker's"), (self._last_of.get(worker.url, {}), "its own"):
            for name, value in earlier.items():
                if now.get(name, -1) < value and not self._may_fall:
                    self.violations.append(f"{worker.url}: {name} is {now.get(name)}, after {whose} {value}")
        written = self._load.expected()
        for served in recounted(text).values():
            for key, value in served.items():
                if key[0].endswith("_total") and value > written[key]:
                    self.violations.append(f"{worker.url}: {key} is {value}, but only {written[key]} happened")
        self._last_of[worker.url] = now
        self._recent.append((time.monotonic(), now))
        return True
