"""The fold of one cluster and system. Here it is decided whether a record counts, so that it counts once."""

from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar, Generic

import msgspec

from streams.fold import health, records
from streams.fold.ledger import Ledger
from streams.fold.metrics import Row
from streams.fold.objects import Change, Entry, Objects
from streams.fold.records import Event, ListStart, ObjectRecord, Record, Source
from streams.fold.system import KNOWN_KINDS, Context, F, System, unfolded_kind

# A list that gets no record for this long has lost its watcher.
LIST_PATIENCE_MS = 15 * 60_000
# A stream that heartbeats leave out for this long has been taken out of the watcher's configuration.
SOURCE_PATIENCE_MS = 5 * 60_000
# A stream that has not been current for three heartbeats has lost its watcher.
WATCHER_PATIENCE_MS = 45_000


class Observer:
    """Follows a fold from outside. While there is one, entries keep their objects' bodies."""

    def changed(self, shard: "Shard", change: Change) -> None:
        """Called after each change has been applied."""

    def gap(self, shard: "Shard", source: Source, since: int) -> None:
        """Changes to `source` between `since` and the shard's time may have been missed."""


class OpenList(msgspec.Struct, Generic[F]):
    start: ListStart
    touched: int
    changed: dict[str, Entry[F]] = {}
    unchanged: set[str] = set()
    old: set[str] = set()  # see `Listed.old`


class Shard:
    def __init__(self, system: System, cluster: str, observer: Observer | None = None) -> None:
        self.system = system
        self.cluster = cluster
        self.ledger = Ledger(system.joins, system.forgets)
        self.clock = self.ledger.clock
        self.sources: dict[tuple[str, str], Source] = {}
        self.objects: dict[str, Objects] = {}
        self.lists: dict[str, OpenList[Any]] = {}
        # Only records without a cursor need a memory of deletions: kind -> uid or name -> rv.
        self.buried: dict[str, dict[str, int]] = {}
        # `Source.kept` for kinds from files. It only words a replay's warnings, so no checkpoint has it.
        self.kept_of_files: dict[str, dict[str, int]] = {}
        self.unadopted: list[records.Accumulated] = []  # from a snapshot, of metrics that these rules lack
        self.restoring = False
        self._observer = observer
        self._context = Context(self.ledger.read, lambda kind_id, uid: self.objects_of(kind_id).find(uid))
        self._source_rows: list[Row] = []

    def apply(self, record: Record) -> None:
        if record.time > self.clock.now:
            self.advance(record.time)
            self.restoring = type(record) is records.Snapshot
        self._handlers[type(record)](self, record)

    def advance(self, time: int) -> None:
        self.clock.now = self._context.time = time

    def settle(self) -> None:
        """Bring gauges and joins up to date. The result does not depend on how often this is called."""
        for objects in self.objects.values():
            objects.settle()
        rows = [row for source in self.sources.values() for row in health.source_rows(self.system.name, source)]
        self.ledger.replace(self._source_rows, rows)
        self._source_rows = rows
        self.ledger.settle()

    def objects_of(self, kind_id: str) -> Objects:
        objects = self.objects.get(kind_id)
        if objects is None:
            kind = self.system.kind(kind_id) or unfolded_kind(kind_id)
            observe = partial(self._observer.changed, self) if self._observer else None
            objects = self.objects[kind_id] = Objects(self.system.name, kind, self.ledger, self._context, observe)
        return objects

    def mark_known(self, objects: Objects) -> None:
        if not objects.known:
            objects.known = True
            self.ledger.add([(KNOWN_KINDS, (objects.kind.id, None), 1)])

    def _event(self, record: Event) -> None:
        if not record.epoch:
            self._without_cursor(record)
            return
        source = self.sources.get((record.kind, record.scope))
        if source is None or source.cursor is None or record.epoch < source.first_epoch:
            return
        objects = self.objects_of(record.kind)
        context = self._context
        context.live = record.live
        context.kept = source.kept or None
        if record.prev <= source.cursor < record.rv:
            source.cursor = record.rv
            objects.put(record.name, objects.read(record), counted=True)
            if type(record) is records.Deleted:
                objects.drop(record.name, counted=True)
        elif record.shape and record.shape == source.shape:
            # A watcher that keeps other fields may have logged this version first.
            objects.refresh(record.name, objects.read(record))

    def _without_cursor(self, record: ObjectRecord) -> None:
        objects = self.objects_of(record.kind)
        name, uid, rv = record.name, record.uid, record.rv
        deleted = type(record) is records.Deleted
        buried = self.buried.setdefault(record.kind, {})
        self.restoring = False  # Files need not move the time on.
        if record.opaque_rv:
            version = f"{uid or name} {record.opaque_rv} {deleted}"
            if version in buried:
                return
            buried[version] = 0
        entry = objects.entries.get(name)
        if entry is None or not entry.is_same_object(uid):
            buried_at = buried.get(uid or name)
            if buried_at is not None and (rv <= buried_at if rv else uid or deleted):
                return
            if entry is not None:
                buried[entry.uid] = entry.rv
        elif 0 < rv < entry.rv + (not deleted):
            if rv == entry.rv and entry.kept and record.kept != entry.kept:  # published again, with other fields
                self._expect_fields(record)
                objects.refresh(name, objects.read(record))
            return
        self._expect_fields(record)
        self.mark_known(objects)
        objects.put(name, objects.read(record), counted=True, baseline=type(record) is records.Seen)
        if deleted:
            objects.drop(name, counted=True)
            buried[uid or name] = rv

    def _expect_fields(self, record: ObjectRecord, source: Source | None = None) -> None:
        self._context.live, self._context.kept = 0, record.kept or (source and source.kept) or None
        if record.kept and record.kept != tuple(since := self.kept_of_files.get(record.kind, {})):
            self.kept_of_files[record.kind] = {field: since.get(field, self.clock.now) for field in record.kept}

    def _list_start(self, record: ListStart) -> None:
        self.lists.setdefault(record.list, OpenList(record, self.clock.now))

    def _listed(self, record: records.Listed) -> None:
        listing = self.lists.get(record.list)
        if listing and listing.start.kind == record.kind:
            self._context.live, self._context.kept = 0, listing.start.kept or None
            listing.changed[record.name] = self.objects_of(record.kind).read(record)
            if record.old:
                listing.old.add(record.name)
            listing.touched = self.clock.now

    def _unchanged(self, record: records.Unchanged) -> None:
        if listing := self.lists.get(record.list):
            listing.unchanged.update(record.names)
            listing.touched = self.clock.now

    def _list_end(self, record: records.ListEnd) -> None:
        listing = self.lists.get(record.list)
        # After a failed delivery the watcher sends the missing records again, and the end marker too.
        if listing is None or len(listing.changed) + len(listing.unchanged) != record.count:
            return
        start = self.lists.pop(record.list).start
        source = self._source(start.kind, start.resource, start.scope)
        if source.cursor is None and (wider := self.sources.get((start.kind, ""))):
            source.cursor, source.first_epoch, source.kept = wider.cursor, wider.first_epoch, wider.kept
            source.hidden = wider.hidden
        if start.list == source.last_list or start.epoch < source.first_epoch:
            return
        if start.prev > (source.cursor or 0):
            return  # It leaves out bodies that this fold never got.
        restored = start.restores >= max(source.first_epoch, 1)
        if restored:
            # Another watcher may have noticed the same restore a little earlier: let its epoch in too.
            source.first_epoch = max(start.restores + 1, start.epoch - 60_000)
        elif _begins_afresh(start, source) and start.rv != source.cursor:
            # It cannot know that it missed changes, or that the cluster went back in time meanwhile.
            start = listing.start = msgspec.structs.replace(start, gap=True)
            if restored := start.rv < (source.cursor or 0):
                source.first_epoch = source.current + 1
        objects = self.objects_of(start.kind)
        context = self._context
        context.live, context.kept = 0, start.kept or None
        source.last_list = start.list
        if not (restored or start.rv >= (source.cursor or 0)):
            if start.absence:
                return
            for name, entry in listing.changed.items():
                objects.refresh(name, entry)
        elif start.absence == "unknown" and _names_in(start.scope, objects):
            source.cursor, source.hidden = start.rv, True
            return
        else:
            self._take_list(listing, objects, source)
        source.shape = start.shape
        source.kept = {field: source.kept.get(field, self.clock.now) for field in start.kept}
        self._narrow(objects, start)

    def _take_list(self, listing: OpenList[Any], objects: Objects, source: Source) -> None:
        start, baseline = listing.start, source.cursor is None
        if (start.gap or source.hidden) and not baseline:
            source.gaps += 1
            if self._observer:
                self._observer.gap(self, source, source.current)
        for name in _names_in(start.scope, objects):
            if name not in listing.unchanged and name not in listing.changed:
                objects.drop(name, counted=start.absence != "moved")
        # In the order of their last writes, which is the nearest there is to the order of events.
        for name, entry in sorted(listing.changed.items(), key=lambda item: item[1].rv):
            if not objects.refresh(name, entry):
                objects.put(name, entry, counted=True, baseline=baseline or name in listing.old)
        source.cursor, source.hidden = start.rv, False
        source.current = max(source.current, start.time)
        self.mark_known(objects)

    def _narrow(self, objects: Objects, start: ListStart) -> None:
        """Let go of what the watcher no longer watches. That is no deletion, so it counts nothing."""
        scopes = start.namespaces or ("",)
        for kind, scope in list(self.sources):
            if kind == start.kind and scope not in scopes:
                # The stream of all namespaces hands its cursor to each new one, so it goes after the last.
                heirs = [self.sources.get((kind, heir)) for heir in scopes]
                if all(heir and heir.cursor is not None for heir in heirs):
                    del self.sources[kind, scope]
        if start.scope:
            for name in [name for name in objects.entries if name.partition("/")[0] not in scopes]:
                objects.drop(name, counted=False)

    def _heartbeat(self, record: records.Heartbeat) -> None:
        now = self.clock.now
        for status in record.sources:
            source = self._source(status.kind, status.resource, status.scope)
            if status.epoch and status.epoch < source.first_epoch:
                continue
            # What the watcher lacks, to tell whether hidden objects exist, is the right to get their CRD.
            source.state = "forbidden" if source.hidden and status.state == "absent" else status.state
            source.reported = now
            if status.epoch and source.cursor is not None and status.prev <= source.cursor:
                source.cursor = max(source.cursor, status.rv)
                source.current = max(source.current, status.current)
        for source in self.sources.values():
            if source.reported < now - SOURCE_PATIENCE_MS:
                source.reported = 0
        self.lists = {key: each for key, each in self.lists.items() if each.touched > now - LIST_PATIENCE_MS}

    def _source(self, kind: str, resource: str, scope: str) -> Source:
        source = self.sources.setdefault((kind, scope), Source(kind, resource, scope, reported=self.clock.now))
        source.resource = resource  # While a CRD is absent, its plural is a guess.
        return source

    def _snapshot(self, record: records.Snapshot) -> None:
        """A snapshot is passed over if the records that it stands for have been folded, as from an archive."""
        self.restoring = self.restoring or not (self.objects or self.sources)
        if not self.restoring:
            return
        for objects in self.objects.values():
            for name in list(objects.entries):
                objects.drop(name, counted=False)
        for store in self.ledger.accumulating():
            for labels in list(store.cells):
                store.forget(labels)
        self.sources = {(source.kind, source.scope): source for source in record.sources}
        self.lists, self.buried, self.unadopted = {}, {}, []
        for source in record.sources:
            if source.cursor is not None:
                self.mark_known(self.objects_of(source.kind))

    def _restored(self, record: records.Restored) -> None:
        if self.restoring:
            objects = self.objects_of(record.kind)
            scopes = ("", record.name.partition("/")[0])
            source = next(filter(None, (self.sources.get((record.kind, scope)) for scope in scopes)), None)
            self._expect_fields(record, source)
            self.mark_known(objects)
            objects.put(record.name, objects.read(record, record.memo), counted=False)

    def _accumulated(self, record: records.Accumulated) -> None:
        if self.restoring:
            self.load_series(record)

    def load_series(self, record: records.Accumulated) -> None:
        metric = health.INVALID if record.metric.name == health.INVALID.name else self.system.adopt(record.metric)
        if metric is None:
            self.unadopted.append(record)
        else:
            self.ledger.load(metric, ((labels, list(map(int, numbers))) for labels, numbers in record.series))

    def _buried(self, record: records.Buried) -> None:
        if self.restoring:
            self.mark_known(self.objects_of(record.kind))
            self.buried.setdefault(record.kind, {}).update(record.objects)

    _handlers: ClassVar[dict[type[Record], Callable[["Shard", Any], None]]] = {
        records.Added: _event,
        records.Modified: _event,
        records.Deleted: _event,
        records.Seen: _without_cursor,
        records.ListStart: _list_start,
        records.Listed: _listed,
        records.Unchanged: _unchanged,
        records.ListEnd: _list_end,
        records.Heartbeat: _heartbeat,
        records.Snapshot: _snapshot,
        records.Restored: _restored,
        records.Accumulated: _accumulated,
        records.Buried: _buried,
    }


def _names_in(scope: str, objects: Objects) -> list[str]:
    prefix = f"{scope}/" if scope else ""
    return [name for name in objects.entries if name.startswith(prefix)]


def _begins_afresh(start: ListStart, source: Source) -> bool:
    """Whether a watcher without a position, as on a log published from a backup, has taken over from one that ended."""
    patience = 0 if source.state == "stopped" else WATCHER_PATIENCE_MS
    return not start.restores and 0 < source.current < start.epoch - patience
