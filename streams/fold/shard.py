"""The fold of one cluster and system. Here it is decided whether a record counts, so that it counts once."""

from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar, Generic

import msgspec

from streams.fold import health, overlap, records
from streams.fold.ledger import Ledger
from streams.fold.metrics import Row, Tally
from streams.fold.objects import Change, Entry, Objects
from streams.fold.records import ListStart, ObjectRecord, Record, Source
from streams.fold.system import KNOWN_KINDS, Context, F, System, unfolded_kind

# A list that gets no record for this long has lost its watcher.
LIST_PATIENCE_MS = 15 * 60_000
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
        self.waiting: dict[tuple[str, str], list[overlap.Waiting]] = {}  # by the keys of `sources`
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
        rows.append((NOW, (None, self.clock.now), 1))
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

    def _event(self, record: records.Added | records.Modified | records.Deleted) -> None:
        if not record.epoch:
            self._without_cursor(record)
            return
        source = self.sources.get((record.kind, record.scope))
        if source is None or source.cursor is None or record.epoch < source.first_epoch:
            return
        if record.shape != source.shape and record.shape and not self._event_leads(record, source):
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
        elif record.shape:
            # A watcher that keeps other fields may have logged this version first.
            _refresh(objects, source, record.name, objects.read(record))

    def _event_leads(self, record: records.Added | records.Modified | records.Deleted, source: Source) -> bool:
        """For an event of a shape that does not lead: gives it the lead, or puts it by."""
        cursor, kept = source.cursor or 0, source.shapes.get(record.shape)
        if kept is None:
            return False
        if not (self._outranks(kept, source) and record.prev <= cursor):
            # A copy, or the body would hold on to all that was read with it.
            self._wait(source, record.shape, record.rv, msgspec.structs.replace(record, object=record.object.copy()))
        elif cursor < record.rv:
            self._lead(source, record.shape, kept)
        else:
            objects = self.objects_of(record.kind)
            self._context.live, self._context.kept = 0, kept
            objects.refresh(record.name, msgspec.structs.replace(objects.read(record), kept=kept))
        return source.shape == record.shape

    def _outranks(self, kept: tuple[str, ...], source: Source) -> bool:
        return not source.shape or overlap.answers_more(self.objects_of(source.kind).kind, kept, tuple(source.kept))

    def _wait(self, source: Source, shape: str, rv: int, record: overlap.Deferred) -> list[overlap.Waiting]:
        waiting = self.waiting.setdefault((source.kind, source.scope), [])
        waiting.append(overlap.Waiting(shape, rv, record))
        return waiting

    def _lead(self, source: Source, shape: str, kept: tuple[str, ...], *, lapsed: bool = False) -> None:
        if shape != source.shape:
            # Until they are read again, the objects have the last leader's fields, and a snapshot must say so.
            objects, earlier = self.objects_of(source.kind), tuple(source.kept)
            for name in _names_in(source.scope, objects):
                objects.entries[name].kept = objects.entries[name].kept or earlier
            source.shape, source.lapsed = shape, lapsed
        source.kept = {field: source.kept.get(field, self.clock.now) for field in kept}

    def _succeed(self, source: Source, shape: str) -> None:
        """The leader has ended, so fold what a shape has logged meanwhile."""
        self._lead(source, shape, source.shapes[shape], lapsed=source.state != "stopped")
        for each in self.waiting.pop((source.kind, source.scope)):
            if each.shape != shape:
                self._wait(source, each.shape, each.rv, each.record)
            elif isinstance(each.record, records.Heartbeat):
                self._take_status(each.record.sources[0], source)
            else:
                self._handlers[type(each.record)](self, each.record)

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
        if record.kept and not source and record.kept != tuple(since := self.kept_of_files.get(record.kind, {})):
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
        restored = start.restores >= max(source.first_epoch, 1)
        if start.shape:
            source.shapes[start.shape] = start.kept
            if not restored and self._must_wait(start, source):
                self.lists[record.list] = listing
                self._wait(source, start.shape, start.rv, record)
                return
        if start.prev > (source.cursor or 0):
            return  # It leaves out bodies that this fold never got.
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
        if restored:
            self.waiting.pop((start.kind, start.scope), None)
        is_news = restored or start.rv >= (source.cursor or 0)
        if start.absence and not is_news:
            return
        if start.absence == "unknown" and _names_in(start.scope, objects):
            source.cursor, source.hidden = start.rv, True
            return
        self._lead(source, start.shape, start.kept)
        if is_news:
            self._take_list(listing, objects, source)
        else:
            for name, entry in listing.changed.items():
                _refresh(objects, source, name, entry)
        self._narrow(objects, start)

    def _must_wait(self, start: ListStart, source: Source) -> bool:
        """A list takes the lead, unless a leader that may still run has the fields for more of the metrics."""
        if source.shape in ("", start.shape):
            return False
        if start.prev > (source.cursor or 0):
            return True  # It builds on records that wait.
        if source.state == "stopped" or _begins_afresh(start, source):
            return False
        return overlap.answers_more(self.objects_of(start.kind).kind, tuple(source.kept), start.kept)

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
            if not _refresh(objects, source, name, entry):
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
                    self.waiting.pop((kind, scope), None)
        if start.scope:
            for name in [name for name in objects.entries if name.partition("/")[0] not in scopes]:
                objects.drop(name, counted=False)

    def _heartbeat(self, record: records.Heartbeat) -> None:
        now = self.clock.now
        for status in record.sources:
            source = self._source(status.kind, status.resource, status.scope)
            if status.epoch and status.epoch < source.first_epoch:
                continue
            if status.shape not in ("", source.shape) and status.shape in source.shapes:
                self._rival_status(record, status, source)
                continue
            if status.shape in ("", source.shape) or not source.shape:
                self._take_status(status, source)
            if waiting := self.waiting.pop((status.kind, status.scope), None):
                self.waiting[status.kind, status.scope] = overlap.still_needed(waiting, source.cursor or 0, now)
        for source in self.sources.values():
            if source.reported < now - SOURCE_PATIENCE_MS:
                source.reported = 0
        put_by = (each.record for waiting in self.waiting.values() for each in waiting)
        whole = {each.list for each in put_by if isinstance(each, records.ListEnd)}
        self.lists = {
            key: each for key, each in self.lists.items() if key in whole or each.touched > now - LIST_PATIENCE_MS
        }

    def _take_status(self, status: records.SourceStatus, source: Source) -> None:
        # What the watcher lacks, to tell whether hidden objects exist, is the right to get their CRD.
        source.state = "forbidden" if source.hidden and status.state == "absent" else status.state
        source.reported = self.clock.now
        if status.epoch and source.cursor is not None and status.prev <= source.cursor:
            source.cursor = max(source.cursor, status.rv)
            source.current = max(source.current, status.current)

    def _rival_status(self, record: records.Heartbeat, status: records.SourceStatus, source: Source) -> None:
        kept, cursor, is_watching = source.shapes[status.shape], source.cursor or 0, status.state == "watching"
        has_caught_up = status.rv > cursor or (is_watching and status.rv == cursor)
        if has_caught_up and status.prev <= cursor and self._outranks(kept, source):
            self._lead(source, status.shape, kept)
            self._take_status(status, source)
            return
        waiting = self._wait(source, status.shape, status.rv, msgspec.structs.replace(record, sources=(status,)))
        if is_watching and overlap.leader_has_ended(source, waiting, record.time):
            self._succeed(source, status.shape)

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
        self.lists, self.waiting, self.buried, self.unadopted = {}, {}, {}, []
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


def _refresh(objects: Objects, source: Source, name: str, again: Entry[Any]) -> bool:
    """`Objects.refresh`, but a version keeps the fields of a leader that may come back, and would not log it again."""
    held = objects.entries.get(name) if source.lapsed else None
    is_earlier_reading = held and held.kept and (held.uid, held.rv) == (again.uid, again.rv)
    if held and is_earlier_reading and overlap.answers_more(objects.kind, held.kept, tuple(source.kept)):
        return True
    return objects.refresh(name, again)


def _names_in(scope: str, objects: Objects) -> list[str]:
    prefix = f"{scope}/" if scope else ""
    return [name for name in objects.entries if name.startswith(prefix)]


def _begins_afresh(start: ListStart, source: Source) -> bool:
    """Whether a watcher without a position, as on a log published from a backup, has taken over from one that ended."""
    patience = 0 if source.state == "stopped" else overlap.WATCHER_PATIENCE_MS
    return not start.restores and 0 < source.current < start.epoch - patience
