"""Turns the records of one cluster and system into changes, so that each change comes exactly once."""

from collections.abc import Iterable, Iterator
from itertools import chain

from msgspec import Struct

from streams.sequence import known_fields, records, upgrade
from streams.sequence.changes import Change, ChangeType, Gap
from streams.sequence.cursorless import CursorlessObjects
from streams.sequence.lists import OpenList
from streams.sequence.log_time import LogTime
from streams.sequence.objects import Entry, LiveObjects
from streams.sequence.records import Record, Source
from streams.sequence.watched import WatchedStreams

_EVENTS: dict[type, ChangeType] = {records.Added: "ADDED", records.Modified: "MODIFIED", records.Deleted: "DELETED"}


class SavedSequencer(Struct):
    time: LogTime
    restoring: bool
    sources: list[Source]
    lists: dict[str, OpenList]
    objects: dict[str, dict[str, Entry]]
    field_sets: list[tuple[str, ...]]
    tombstones: dict[str, dict[str, int]]


class Sequencer:
    """With `keep_objects` it holds the body of every live object, as a snapshot needs."""

    def __init__(self, cluster: str, system: str, *, keep_objects: bool = False) -> None:
        self.cluster, self.system = cluster, system
        self.time = LogTime()
        self.restoring = False  # whether the records at hand are those of a snapshot that is being taken
        self.live = LiveObjects(cluster, system, self.time, keep=keep_objects)
        self.watched = WatchedStreams(self.live, self.time)
        self.cursorless = CursorlessObjects(self.live, self.time)

    @property
    def now(self) -> int:
        return self.time.now

    @property
    def sources(self) -> dict[tuple[str, str], Source]:
        """By kind and scope."""
        return self.watched.sources

    @property
    def lists(self) -> dict[str, OpenList]:
        """Those that have not ended yet."""
        return self.watched.lists

    @property
    def objects(self) -> dict[str, dict[str, Entry]]:
        """By kind and name."""
        return self.live.kinds

    def apply(self, record: Record, offset: int = 0) -> Iterable[Change | Gap]:
        """Read the result to its end before the next call."""
        if record.time > self.time.now and self.time.advance(record):
            self.restoring = type(record) is records.Snapshot
        self.live.offset = offset
        if isinstance(record, records.Event):
            if record.epoch:
                return self.watched.event(record, _EVENTS[type(record)])
            self.restoring = False  # Files need not move the time on.
            return self.cursorless.take(record, _EVENTS[type(record)])
        match record:
            case records.Seen():
                self.restoring = False
                return self.cursorless.take(record, "SEEN")
            case records.Listed() | records.Unchanged():
                self.watched.add_to_list(record)
            case records.Heartbeat():
                self.watched.heartbeat(record)
            case records.ListStart():
                self.watched.start_list(record)
            case records.ListEnd():
                return self.watched.end_list(record)
            case records.Retired():
                return self._start_again([])
            case records.Snapshot():
                # A snapshot is passed over if the records that it stands for have been read, as from an archive.
                self.restoring = self.restoring or not (self.objects or self.sources)
                return self._start_again(upgrade.sources_of(record)) if self.restoring else ()
            case records.Restored() if self.restoring and not upgrade.is_spare_copy(record):
                return self._restore_object(record)
            case records.Tombstones() if self.restoring:
                self.objects.setdefault(record.kind, {})
                self.cursorless.tombstones.setdefault(record.kind, {}).update(record.objects)
        return ()

    def usual_fields(self, kind: str, name: str) -> tuple[str, ...] | None:
        """Those that an object in a snapshot has unless it names others. None if no watcher follows the object."""
        for scope in name.partition("/")[0], "":
            # A watcher of other namespaces, whose lists no longer hold, leaves a source without a cursor.
            if (source := self.sources.get((kind, scope))) and source.cursor is not None:
                return known_fields.of_shape(source, source.shape)
        return None

    def save(self) -> SavedSequencer:
        """It shares the sequencer's state, so encode it before the next record."""
        sources, tombstones = list(self.sources.values()), self.cursorless.tombstones
        return SavedSequencer(
            self.time, self.restoring, sources, self.lists, self.objects, self.live.field_sets, tombstones
        )

    def restore(self, saved: SavedSequencer) -> None:
        """For a new sequencer."""
        self.time.now, self.time.leap, self.restoring = saved.time.now, saved.time.leap, saved.restoring
        self.watched.sources = {(source.kind, source.scope): source for source in saved.sources}
        self.watched.lists, self.live.kinds, self.cursorless.tombstones = saved.lists, saved.objects, saved.tombstones
        for fields in saved.field_sets:
            self.live.place_of(fields)

    def _start_again(self, sources: list[Source]) -> Iterator[Change]:
        for kind, entries in self.objects.items():
            for name in list(entries):
                yield self.live.drop(kind, name, "UNWATCHED")
        self.live.kinds = {source.kind: {} for source in sources if source.cursor is not None}
        self.watched.sources = {(source.kind, source.scope): source for source in sources}
        self.watched.lists, self.cursorless.tombstones = {}, {}

    def _restore_object(self, record: records.Restored) -> tuple[Change, ...]:
        fields = self.usual_fields(record.kind, record.name)
        if fields is None:
            fields = self.cursorless.fields_of(record)
        elif record.fields or record.kept:
            fields = upgrade.fields_of(record)
        changes = self.live.put(record, "RESTORED", fields)
        changes[-1].memos = {"": record.memo, **record.guest_memos}
        return changes


class Sequencers:
    """One for each cluster and system of a log."""

    def __init__(self, *, keep_objects: bool = False) -> None:
        self._keep_objects = keep_objects
        self._sequencers: dict[tuple[str, str], Sequencer] = {}

    def apply(self, record: Record, offset: int = 0) -> Iterable[Change | Gap]:
        if type(record) is records.Malformed:
            return ()
        key = record.cluster, record.system
        if key not in self._sequencers:
            self._sequencers[key] = Sequencer(*key, keep_objects=self._keep_objects)
        return self._sequencers[key].apply(record, offset)


def changes(log: Iterable[Record], *, keep_objects: bool = False) -> Iterator[Change | Gap]:
    """The changes of a whole log, free of repeats."""
    return chain.from_iterable(map(Sequencers(keep_objects=keep_objects).apply, log))
