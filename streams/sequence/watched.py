"""Records from watchers. Each stream has a cursor, and a record is taken only if it continues that.

So a repeat, a second watcher and a stalled one change nothing. There is no leader among the watchers.
"""

from collections.abc import Iterator

from streams.sequence import known_fields, records, upgrade
from streams.sequence.changes import Change, ChangeType, Gap
from streams.sequence.lists import OpenList
from streams.sequence.log_time import LogTime
from streams.sequence.objects import LiveObjects
from streams.sequence.records import Listed, ListStart, Source

# A stream that heartbeats leave out for this long has been taken out of the watcher's configuration.
_SOURCE_PATIENCE_MS = 5 * 60_000
# A list that gets no record for this long has lost its watcher.
_LIST_PATIENCE_MS = 15 * 60_000
# A stream that has not been current for three heartbeats has lost its watcher.
_WATCHER_PATIENCE_MS = 45_000
# Two watchers notice the same restore of a cluster within this time, and each then begins an epoch.
_SAME_RESTORE_MS = 60_000


class WatchedStreams:
    def __init__(self, objects: LiveObjects, time: LogTime) -> None:
        self.sources: dict[tuple[str, str], Source] = {}  # by kind and scope
        self.lists: dict[str, OpenList] = {}
        self._objects, self._time = objects, time

    def event(self, record: records.Event, type: ChangeType) -> tuple[Change, ...]:
        source = self.sources.get((record.kind, record.scope))
        if source is None or source.cursor is None or record.epoch < source.first_epoch:
            return ()
        # The cursor rule: the record starts at or before the cursor, and ends after it.
        if not record.prev <= source.cursor < record.rv:
            return ()
        if record.shape != source.shape:
            known_fields.switch_shape(source, record.shape)
        source.cursor, source.epoch = record.rv, record.epoch
        return self._objects.put(record, type, known_fields.of_shape(source, record.shape), record.live)

    def heartbeat(self, record: records.Heartbeat) -> None:
        now = self._time.now
        for status in record.sources:
            source = self._source(status.kind, status.resource, status.scope)
            if not 0 < status.epoch < source.first_epoch:
                self._take_status(source, status)
        for source in self.sources.values():
            if source.reported < now - _SOURCE_PATIENCE_MS:
                source.reported = 0
        self.lists = {key: each for key, each in self.lists.items() if each.touched > now - _LIST_PATIENCE_MS}

    def _take_status(self, source: Source, status: records.SourceStatus) -> None:
        # To tell whether hidden objects still exist, the watcher would need the right to get their CRD.
        source.state = "forbidden" if source.hidden and status.state == "absent" else status.state
        source.reported = self._time.now
        # The cursor rule again, for a stretch in which nothing happened that the watcher would store.
        if not status.epoch or source.cursor is None or status.prev > source.cursor:
            return
        if status.rv > source.cursor:
            if status.shape != source.shape:
                known_fields.switch_shape(source, status.shape)
            source.cursor, source.epoch = status.rv, status.epoch
        # A watcher that is behind the cursor can vouch for it only if both follow the same history of one cluster.
        if status.rv == source.cursor or status.epoch == source.epoch:
            source.current = max(source.current, min(status.current, self._time.now))

    def start_list(self, record: ListStart) -> None:
        self.lists.setdefault(record.list, OpenList(record, self._time.now))
        # The events of a new shape may come before the end of its first list.
        if (source := self.sources.get((record.kind, record.scope))) and record.shape not in source.shapes:
            _declare(source, record)

    def add_to_list(self, record: Listed | records.Unchanged) -> None:
        if listing := self.lists.get(record.list):
            listing.touched = self._time.now
            if isinstance(record, records.Unchanged):
                listing.unchanged.update(record.names)
            elif record.kind == listing.start.kind:
                listing.add(record)

    def end_list(self, record: records.ListEnd) -> Iterator[Change | Gap]:
        listing = self.lists.get(record.list)
        # After a failed delivery the watcher sends the missing records again, and the end marker too.
        if listing is None or listing.size() != record.count:
            return
        start = self.lists.pop(record.list).start
        source = self._source_of_list(start)
        if start.list == source.last_list or start.epoch < source.first_epoch or start.prev > (source.cursor or 0):
            return
        _declare(source, start)
        if start.refreshes:
            yield from self._refresh(source, listing, start.refreshes)
            return
        went_back, gap = _join_history(source, start)
        is_stale = not went_back and start.rv < (source.cursor or 0)
        if start.absence and is_stale:
            return
        if start.absence == "unknown" and self._objects.names_in(start.kind, start.scope):
            source.cursor, source.hidden = start.rv, True
            return
        if is_stale:
            yield from self._refresh(source, listing, start.rv)
        else:
            source.last_list = start.list
            yield from self._replace(source, listing, gap=gap)
        yield from self._narrow(start)

    def _refresh(self, source: Source, listing: OpenList, rv: int) -> Iterator[Change]:
        """A list that the cursor has reached has no news, but may have fields that the objects held lack."""
        if source.cursor is None:
            return
        known_fields.switch_shape(source, listing.start.shape)
        for record in listing.records():
            yield from self._objects.refresh(record, known_fields.of_shape(source, source.shape))
        if not listing.unchanged:
            known_fields.learn(source, rv, self._time.now)

    def _replace(self, source: Source, listing: OpenList, *, gap: bool) -> Iterator[Change | Gap]:
        start, objects, now = listing.start, self._objects, self._time.now
        is_first = source.cursor is None
        # A first list of all namespaces goes on from the streams of single ones, so for those it is no baseline.
        narrower = self._narrower(start) if is_first else {}
        missed = [each for each in narrower.values() if _was_away(each, start)]
        for each in [source] if (gap or source.hidden) and not is_first else missed:
            source.gaps += 1
            yield Gap(start.cluster, start.system, start.kind, source.resource, each.scope, each.current, now)

        def is_baseline(record: Listed) -> bool:
            return is_first and not (narrower and record.name.partition("/")[0] in narrower)

        known_fields.switch_shape(source, start.shape)
        source.cursor, source.epoch, source.hidden, source.last_moves = start.rv, start.epoch, False, {}
        source.current = max(source.current, min(start.time, now))
        if start.absence:
            source.fields = {}
        elif not listing.unchanged:
            known_fields.learn(source, start.rv, now)
        entries, fields = objects.kinds.setdefault(start.kind, {}), known_fields.of_shape(source, start.shape)
        for name in objects.names_in(start.kind, start.scope):
            if name not in listing.unchanged and name not in listing.changed:
                yield objects.drop(start.kind, name, "UNWATCHED" if start.absence == "moved" else "VANISHED")
        news = []
        for record in listing.records():
            held = entries.get(record.name)
            if held is None and is_baseline(record):
                yield from self._listed(record, fields, baseline=True)
            elif held is not None and (held.uid, held.rv) == (record.uid, record.rv):
                yield from objects.refresh(record, fields)
            else:
                news.append(record)
        # In the order of their last writes, which is the nearest there is to the order of events.
        for record in sorted(news, key=lambda each: each.rv):
            yield from self._listed(record, fields, baseline=is_baseline(record))

    def _narrower(self, start: ListStart) -> dict[str, Source]:
        """The streams of single namespaces that a list of all takes over, by namespace."""
        followed = (each for each in self.sources.values() if each.kind == start.kind and each.cursor is not None)
        return {} if start.scope else {each.scope: each for each in followed}

    def _listed(self, record: Listed, fields: tuple[str, ...], *, baseline: bool) -> tuple[Change, ...]:
        changes = self._objects.put(record, "LISTED", fields, baseline=baseline or record.old)
        changes[-1].received = min(record.time, self._time.now)
        return changes

    def _narrow(self, start: ListStart) -> Iterator[Change]:
        """Let go of the namespaces that the watcher no longer watches."""
        scopes = start.namespaces or ("",)
        heirs = [self.sources.get((start.kind, scope)) for scope in scopes]
        if all(heir and heir.cursor is not None for heir in heirs):
            self.sources = {key: each for key, each in self.sources.items() if key[0] != start.kind or key[1] in scopes}
        for name in self._objects.names_in(start.kind, "") if start.scope else ():
            if name.partition("/")[0] not in scopes:
                yield self._objects.drop(start.kind, name, "UNWATCHED")

    def _source(self, kind: str, resource: str, scope: str) -> Source:
        source = self.sources.setdefault((kind, scope), Source(kind, resource, scope, reported=self._time.now))
        source.resource = resource  # While a CRD is absent, its plural is a guess.
        return source

    def _source_of_list(self, start: ListStart) -> Source:
        """The stream of all namespaces hands its cursor to the new stream of each one."""
        source = self._source(start.kind, start.resource, start.scope)
        if source.cursor is None and (wider := self.sources.get((start.kind, ""))):
            source.cursor, source.epoch, source.first_epoch = wider.cursor, wider.epoch, wider.first_epoch
            source.hidden, source.fields, source.shapes = wider.hidden, wider.fields, wider.shapes | source.shapes
        return source


def _declare(source: Source, start: ListStart) -> None:
    """The empty list of a kind that is not served says nothing about fields."""
    if not start.absence:
        source.shapes[start.shape] = upgrade.fields_of(start)


def _join_history(source: Source, start: ListStart) -> tuple[bool, bool]:
    """Whether the list is of a cluster that went back in time, and whether changes before it may be missing."""
    if start.restores >= max(source.first_epoch, 1):
        source.first_epoch = max(start.restores + 1, start.epoch - _SAME_RESTORE_MS)
        return True, start.gap
    if start.restores or not _was_away(source, start):
        return False, start.gap
    if went_back := start.rv < (source.cursor or 0):
        source.first_epoch = source.current + 1
    return went_back, True


def _was_away(source: Source, start: ListStart) -> bool:
    """A watcher without a position, as on a log published from a backup, cannot know what it has missed."""
    patience = 0 if source.state == "stopped" else _WATCHER_PATIENCE_MS
    return 0 < source.current < start.epoch - patience and start.rv != source.cursor
