"""A store as the source of a question. With a connection, the answer goes on past the store's end, up to now."""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from duckdb import DuckDBPyConnection

from streams.clock import timestamp
from streams.errors import UserError
from streams.kafka.connection import Connection
from streams.rules import Rules
from streams.sequence.changes import Change, Gap
from streams.sequence.partitions import Place, places_of
from streams.sequence.records import Record
from streams.store.contents import Contents, opened
from streams.store.log import StoredLog, Wanted
from streams.store.manifest import Manifest
from streams.store.questions import narrow_changes, require_current_tables, with_views
from streams.store.store import Store
from streams.tables.changes import changes_of

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class StoreSource:
    store: Store
    connection: Connection | None
    cluster: str | None  # None for all
    rules: Rules

    @contextmanager
    def database(
        self, since: int | None, until: int | None, state_at: int | None, *, check_all: bool = False
    ) -> Iterator[DuckDBPyConnection]:
        with self._tables() as contents:
            if check_all:
                contents.addresses(contents.manifest.tables["changes"])
            yield with_views(contents, since, until, self.cluster, state_at)

    def changes_of(self, name: str) -> Iterator[Change | Gap]:
        with self._tables() as contents:
            narrow_changes(contents, name)
            tables = "changes", "field_sets", "gaps"
            yield from changes_of(with_views(contents, None, None, self.cluster, only=tables), name)

    def records(self, state_from: int | None, until: int | None, *, every_system: bool = False) -> Iterator[Record]:
        """Partition after partition, as from Kafka. Snapshots stand for the time before `state_from`, if given."""
        with opened(self.store) as contents, ExitStack() as stack:
            stored, manifest = StoredLog(contents), contents.manifest
            if not self.connection:
                self._require_cluster(manifest)
            if until is not None:
                self._require_past(manifest, until)
            snapshots = {} if state_from is None else stored.snapshots(state_from, self.rules.digests)
            if state_from is not None and any(
                manifest.rules.get(name) != each for name, each in self.rules.digests.items()
            ):
                log.info("the archiver has another --config or release, so some of the log is folded from its start")
            tail = self._tail(stored, stack)
            for place in places_of(self._systems(manifest, every_system), self.cluster):
                yield from stored.records(place, Wanted(until, self.cluster), snapshots.get(place))
                yield from (each for each in tail(place) if self.cluster in (None, each.cluster))

    def _systems(self, manifest: Manifest, every_system: bool) -> list[str]:
        unknown = sorted({system for system, _, _ in manifest.lives()} - self.rules.systems.keys())
        if unknown and not every_system:
            log.warning("the records of %s are left out: install the plug-in that folds them", ", ".join(unknown))
        return [*self.rules.systems, *(unknown if every_system else ())]

    def _tail(self, stored: StoredLog, stack: ExitStack) -> Callable[[Place], Iterator[Record]]:
        if not self.connection:
            return lambda place: iter(())
        from streams.archive.tail import topic_ids, unread
        from streams.kafka.events import KafkaLog

        kafka = stack.enter_context(KafkaLog(self.connection))
        topic_ids(kafka, stored.manifest, self.store.url)
        return lambda place: (
            record
            for batch in (unread(kafka, stored, place) if place in kafka.spans else ())
            for record, _ in batch.records
        )

    @contextmanager
    def _tables(self) -> Iterator[Contents]:
        with opened(self.store) as contents:
            require_current_tables(contents)
            if self.connection:
                from streams.archive.follower import catch_up
                from streams.store.draft import Draft

                catch_up(Draft(contents, None), self.connection)  # The new files are never committed.
            self._require_cluster(contents.manifest)
            yield contents

    def _require_cluster(self, manifest: Manifest) -> None:
        clusters = {cluster for _, cluster, _ in manifest.lives()}
        if self.cluster is not None and self.cluster not in clusters:
            raise UserError(f"the log has no cluster {self.cluster!r}, only {', '.join(map(repr, sorted(clusters)))}")

    def _require_past(self, manifest: Manifest, time: int) -> None:
        """Records after `time` are not read, so they cannot show that it is too early."""
        lives = [life for _, cluster, life in manifest.lives() if self.cluster in (None, cluster)]
        start = min((life.since for life in lives), default=0)
        trimmed = max((life.since for life in lives if life.trimmed), default=0)
        if time < max(start, trimmed):
            cause = ""
            if time < trimmed:
                cause = ": --keep has removed" if trimmed <= manifest.kept_from else ": the store was never given"
                cause += " what came earlier"
            raise UserError(
                f"{timestamp(time)} is before the start of the log, which is {timestamp(max(start, trimmed))}{cause}"
            )
