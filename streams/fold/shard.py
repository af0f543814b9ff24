"""The fold of one cluster and system. Here it is decided whether an event counts, so that it counts once.

The rule is in `Shard._event`. Rarer records have a module each: `lists`, `cursorless`, `restoring` and `overlap`.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar

from streams.api.metrics import Row, Tally
from streams.api.system import KNOWN_KINDS, Context, System, unfolded_kind
from streams.engine import health
from streams.engine.series import SeriesSet
from streams.fold import cursorless, lists, overlap, restoring, shelves
from streams.fold.objects import Change, Objects
from streams.sequence import records
from streams.sequence.records import Record, Source

# A stream that heartbeats leave out for this long has been taken out of the watcher's configuration.
SOURCE_PATIENCE_MS = 5 * 60_000

NOW = Tally("the fold's time")
"""Its group None has one member, the time: for joins whose rows expire."""


class Observer:
    """Follows a fold from outside. While there is one, entries keep their objects' bodies."""

    def changed(self, shard: "Shard", change: Change) -> None:
        """Called after each change has been applied."""

    def gap(self, shard: "Shard", source: Source, since: int) -> None:
        """Changes to `source` between `since` and the shard's time may have been missed."""


class Shard:
    def __init__(self, system: System, cluster: str, observer: Observer | None = None) -> None:
        self.system = system
        self.cluster = cluster
        self.observer = observer
        self.ledger = SeriesSet(system.joins, system.forgets)
        self.clock = self.ledger.clock
        self.context = Context(self.ledger.read, lambda kind_id, uid: self.objects_of(kind_id).find(uid))
        self.sources: dict[tuple[str, str], Source] = {}  # by kind and scope
        self.objects: dict[str, Objects] = {}
        self.lists: dict[str, lists.OpenList[Any]] = {}
        self.waiting: dict[tuple[str, str], list[overlap.Waiting]] = {}  # by the keys of `sources`
        self.shelves: dict[tuple[str, str, str], shelves.Shelf] = {}  # by kind, scope and shape
        self.overdue: Record | None = None  # a record that has waited, while it is being folded
        # Only records without a cursor need a memory of deletions: kind -> uid or name -> rv.
        self.buried: dict[str, dict[str, int]] = {}
        # `Source.kept` for kinds from files. It only words a replay's warnings, so no checkpoint has it.
        self.kept_of_files: dict[str, dict[str, int]] = {}
        self.unadopted: list[records.Accumulated] = []  # from a snapshot, of metrics that these rules lack
        self.restoring = False
        self._source_rows: list[Row] = []

    def apply(self, record: Record) -> None:
        if record.time > self.clock.now:
            self.advance(record.time)
            self.restoring = type(record) is records.Snapshot
        self._handlers[type(record)](self, record)

    def _event(self, record: records.Added | records.Modified | records.Deleted) -> None:
        if not record.epoch:
            cursorless.fold(self, record)
            return
        source = self.sources.get((record.kind, record.scope))
        if source is None or source.cursor is None or record.epoch < source.first_epoch:
            return
        if record.shape and (record.shape != source.shape or source.behind) and not overlap.admit(self, source, record):
            return
        # The cursor rule. A repeat, or what a second or a stalled watcher logs, ends at or before the cursor.
        if record.prev <= source.cursor < record.rv:
            source.cursor = record.rv
            context = self.context
            context.live = record.live
            context.kept = source.kept or None
            objects = self.objects_of(record.kind)
            objects.put(record.name, objects.read(record), counted=True)
            if type(record) is records.Deleted:
                objects.drop(record.name, counted=True)

    def _heartbeat(self, record: records.Heartbeat) -> None:
        if record.waits:
            overlap.restore_statuses(self, record)
            return
        for status in record.sources:
            source = self.source_of(status.kind, status.resource, status.scope)
            if status.epoch and status.epoch < source.first_epoch:
                continue
            if status.shape not in ("", source.shape) and status.shape in source.shapes:
                overlap.hear_rival(self, source, record, status)
                continue
            if status.shape in ("", source.shape) or not source.shape:
                self.take_status(source, status)
            overlap.tidy(self, source)
        for source in self.sources.values():
            if source.reported < self.clock.now - SOURCE_PATIENCE_MS:
                source.reported = 0
        lists.expire(self)

    def take_status(self, source: Source, status: records.SourceStatus) -> None:
        # What the watcher lacks, to tell whether hidden objects exist, is the right to get their CRD.
        source.state = "forbidden" if source.hidden and status.state == "absent" else status.state
        source.reported = self.clock.now
        # The cursor rule again, for a stretch in which nothing happened that the log would keep.
        if status.epoch and source.cursor is not None and status.prev <= source.cursor:
            if status.rv >= source.cursor:
                shelves.catch_up(self, source)
                source.cursor = status.rv
            source.current = max(source.current, status.current)

    def advance(self, time: int) -> None:
        self.clock.now = self.context.time = time

    def settle(self) -> None:
        """Bring gauges and joins up to date. The result does not depend on how often this is called."""
        for objects in self.objects.values():
            objects.settle()
        rows = [row for source in self.sources.values() for row in health.source_rows(self.system.name, source)]
        rows.append((NOW, (None, self.clock.now), 1))
        self.ledger.replace(self._source_rows, rows)
        self._source_rows = rows
        self.ledger.settle()

    def source_of(self, kind: str, resource: str, scope: str) -> Source:
        source = self.sources.setdefault((kind, scope), Source(kind, resource, scope, reported=self.clock.now))
        source.resource = resource  # While a CRD is absent, its plural is a guess.
        return source

    def objects_of(self, kind_id: str) -> Objects:
        objects = self.objects.get(kind_id)
        if objects is None:
            kind = self.system.kind(kind_id) or unfolded_kind(kind_id)
            observe = partial(self.observer.changed, self) if self.observer else None
            objects = self.objects[kind_id] = Objects(self.system.name, kind, self.ledger, self.context, observe)
        return objects

    def mark_known(self, objects: Objects) -> None:
        if not objects.known:
            objects.known = True
            self.ledger.add([(KNOWN_KINDS, (objects.kind.id, None), 1)])

    _handlers: ClassVar[dict[type[Record], Callable[["Shard", Any], None]]] = {
        records.Added: _event,
        records.Modified: _event,
        records.Deleted: _event,
        records.Heartbeat: _heartbeat,
        records.Seen: cursorless.fold,
        records.ListStart: lists.begin,
        records.Listed: lists.add_changed,
        records.Unchanged: lists.add_unchanged,
        records.ListEnd: lists.end,
        records.Snapshot: restoring.begin,
        records.Restored: restoring.add_object,
        records.Accumulated: restoring.add_series,
        records.Tombstones: restoring.add_buried,
    }
