"""The archiver: it follows the log into a store, in a process where no slow disk can hold up /metrics."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress

import msgspec
from prometheus_client import CollectorRegistry

from streams.archive.settings import Settings
from streams.archive.tail import TrimmedTooSoon, topic_ids, unread
from streams.archive.telemetry import Telemetry
from streams.archive.trimmer import RulesCheck, Trimmer
from streams.clock import now_ms
from streams.kafka.admin import MissingTopic
from streams.kafka.connection import Connection, KafkaUnavailable
from streams.kafka.events import KafkaLog
from streams.kafka.reader import RecordsDeleted
from streams.rules import Rules
from streams.store.contents import Contents, opened
from streams.store.draft import Draft
from streams.store.expiry import expire
from streams.store.log import StoredLog
from streams.store.scratch import remove_abandoned
from streams.store.store import DamagedFile, Overtaken, Store, StoreUnavailable

log = logging.getLogger(__name__)

PASSING_FAILURES = KafkaUnavailable, MissingTopic, RecordsDeleted, StoreUnavailable, OSError
_DAY_MS = 86_400_000
_TIDY_SECONDS = 900
_RETRY_SECONDS = 5


def catch_up(
    draft: Draft, connection: Connection, advance: Callable[[int], object] = int, commit: Callable[[], object] = int
) -> None:
    """Add all that Kafka has now. In a backlog, `commit` is called whenever there is a file's worth."""
    manifest, stored = draft.manifest, StoredLog(draft.contents)
    with KafkaLog(connection) as kafka:
        manifest.topic_ids |= topic_ids(kafka, manifest, draft.contents.store.url)
        for place in kafka.spans:
            is_full = False
            for records, position in unread(kafka, stored, place):
                if records:
                    is_full |= draft.add(place, records)
                manifest.partition(place).position = position
                advance(len(records))
                # Without a position this may be the middle of a snapshot, which must be stored whole.
                if is_full and position:
                    is_full = False
                    draft.finish()
                    commit()
    draft.finish()


class _Stopped(Exception):
    pass


class Saver:
    """Commits a draft, and does the chores that go with that."""

    def __init__(self, contents: Contents, keep: int | None) -> None:
        self._contents, self._keep = contents, keep
        self._saved = msgspec.json.encode(contents.manifest)
        self._next_tidy = 0.0
        remove_abandoned()

    def commit(self) -> None:
        """Unless nothing has changed."""
        if msgspec.json.encode(self._contents.manifest) != self._saved:
            self._contents.commit()
            self._saved = msgspec.json.encode(self._contents.manifest)

    def tidy(self, draft: Draft, rules: Rules) -> None:
        if self._keep:
            before = now_ms() - self._keep
            is_due = before - draft.manifest.kept_from >= min(_DAY_MS, self._keep // 10)
            if is_due and any(file.since < before for file in draft.manifest.records):
                expire(draft, rules, before)
                self.commit()
        if time.monotonic() >= self._next_tidy:
            self._contents.store.collect_garbage(time.time())
            self._next_tidy = time.monotonic() + _TIDY_SECONDS


class Archiver:
    def __init__(
        self,
        connection: Connection,
        url: str,
        settings: Settings,
        require_rules: RulesCheck,
        registry: CollectorRegistry,
    ) -> None:
        self._connection, self._store, self._telemetry = connection, Store(url), Telemetry(registry)
        self._interval, self._keep = settings.interval / 1000, settings.keep
        self._trimmer = None
        if settings.keep_in_kafka:
            self._trimmer = Trimmer(connection, url, settings.keep_in_kafka, require_rules)
        self._unready: str | None = "the store has not caught up with Kafka yet"
        self._last_failure = ""
        self._remake = False

    def not_ready(self) -> str | None:
        """Once there is a store to answer questions from, an outage of Kafka is left to the alerts."""
        return self._unready

    def run(self, rules: Rules, stop: threading.Event) -> None:
        """Until `stop` is set. A long trim has a thread of its own, so that the store does not fall behind."""
        done = threading.Event()
        if self._trimmer:
            arguments = rules, self._telemetry, self._interval, done
            threading.Thread(target=self._trimmer.run, args=arguments, name="trim", daemon=True).start()
        try:
            self._persist(rules, stop)
        finally:
            done.set()

    def _persist(self, rules: Rules, stop: threading.Event) -> None:
        """After a failure it begins again from the newest manifest, as a new process would."""
        while not stop.is_set():
            try:
                self._follow(rules, stop)
            except _Stopped:
                return
            except Overtaken:
                log.warning("another archiver is writing to %s: standing by", self._store.url)
                self._stand_by(stop)
            except DamagedFile as error:
                if not error.can_be_made_again or self._remake:
                    raise
                log.error("%s; doing that now", error)
                self._remake = True
            except PASSING_FAILURES as error:
                log.log(
                    logging.DEBUG if str(error) == self._last_failure else logging.WARNING, "%s; trying again", error
                )
                self._last_failure = str(error)
                self._telemetry.failures.inc()
                with suppress(StoreUnavailable):
                    self._unready = None if self._store.newest_number() else str(error)
                stop.wait(min(_RETRY_SECONDS, self._interval))

    def _follow(self, rules: Rules, stop: threading.Event) -> None:
        def give_up_if_stopped(_: int) -> None:
            if stop.is_set() and not is_last:
                raise _Stopped

        def advance(count: int) -> None:
            self._telemetry.records.inc(count)
            give_up_if_stopped(count)

        is_last, manifest = False, self._store.newest_or_empty()
        with KafkaLog(self._connection) as kafka:  # Before the costly part, in case Kafka is down.
            topic_ids(kafka, manifest, self._store.url)
        with opened(self._store, manifest) as contents:
            saver = Saver(contents, self._keep)
            draft = Draft(contents, rules, remake=self._remake, advance=give_up_if_stopped)
            log.info("archiving to %s", self._store.url)
            while True:
                began = time.time()
                try:
                    catch_up(draft, self._connection, advance, saver.commit)
                except TrimmedTooSoon:
                    self._store.confirm(manifest)  # Another archiver may have stored those records first.
                    raise
                saver.commit()
                self._remake = False
                self._telemetry.caught_up(began, manifest)
                self._unready, self._last_failure = None, ""
                if is_last:
                    return
                saver.tidy(draft, rules)
                # One more round after the signal, since a private Kafka stops too, and leaves only the store to ask.
                is_last = stop.wait(max(0, began + self._interval - time.time()))

    def _stand_by(self, stop: threading.Event) -> None:
        """For as long as the other one goes on writing."""
        self._unready = None
        with suppress(StoreUnavailable):
            number = self._store.newest_number()
            while not stop.wait(1.5 * self._interval):
                number, before = self._store.newest_number(), number
                if number == before:
                    return
