"""`--keep-in-kafka`: removing from Kafka what is old, and safe in the store."""

import logging
import threading
from collections.abc import Callable

from streams.archive.tail import is_intact, topic_ids
from streams.archive.telemetry import Telemetry
from streams.clock import now_ms
from streams.errors import UserError
from streams.kafka.connection import Connection
from streams.kafka.events import KafkaLog
from streams.kafka.trim import find_cuts, remove_before
from streams.rules import Rules
from streams.store.store import Store

log = logging.getLogger(__name__)

RulesCheck = Callable[[Connection, KafkaLog, Rules], None]
"""Raises if the workers have counters that a snapshot by these rules would lack."""


class Trimmer:
    """It knows the store only by its newest manifest, so it can run beside any archiver."""

    def __init__(self, connection: Connection, url: str, keep: int, require_rules: RulesCheck) -> None:
        self._connection, self._url, self._keep, self._require_rules = connection, url, keep, require_rules
        self._checked_until = 0

    def trim(self, rules: Rules) -> int:
        """Returns the number of records removed."""
        store, before = Store(self._url), now_ms() - self._keep
        manifest = store.newest_or_empty()
        with KafkaLog(self._connection) as kafka:
            topic_ids(kafka, manifest, store.url)
            stored = {
                each.place: each.position.offset
                for each in manifest.partitions.values()
                if each.position and is_intact(kafka, each.place, each.position)
            }
            found = find_cuts(kafka, before, stored, count_held_back=False)
            cuts = {place: cut.offset for place, cut in found.items() if cut.offset > kafka.spans[place].start}
            if not cuts:
                return 0
            self._require_rules(self._connection, kafka, rules)
            # These files are about to hold the only copy.
            for file in manifest.records:
                store.check(file, whole=file.since < before and file.until >= self._checked_until)
            self._checked_until = before
            return remove_before(self._connection, kafka, rules, cuts)

    def run(self, rules: Rules, telemetry: Telemetry, interval: float, stop: threading.Event) -> None:
        # Each trim writes a snapshot of every live object to Kafka, so it should not come often.
        rarely = max(interval, min(3600, self._keep / 10_000))
        pause = interval
        while not stop.wait(pause):
            try:
                removed = self.trim(rules)
            except Exception as error:  # This thread must live to raise the alert.
                log.error("cannot trim Kafka: %s", error, exc_info=not isinstance(error, UserError | OSError))
                telemetry.trim_blocked.set(1)
                pause = min(rarely, 2 * pause)
            else:
                if removed:
                    log.info("removed %d records from Kafka, which the store has", removed)
                telemetry.trimmed.inc(removed)
                telemetry.trim_blocked.set(0)
                pause = rarely
