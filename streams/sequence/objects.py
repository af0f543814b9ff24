"""Which objects are alive in one cluster and system. Every change is made here."""

from msgspec import Raw, Struct

from streams.sequence.changes import Change, ChangeType
from streams.sequence.log_time import LogTime
from streams.sequence.records import ObjectRecord


class Entry(Struct, array_like=True, omit_defaults=True, gc=False):
    """The latest version of a live object."""

    uid: str
    rv: int
    field_set: int  # its place in `LiveObjects.field_sets`
    body: bytes = b""  # only if objects are kept

    def is_same_object(self, uid: str) -> bool:
        """Names are reused, so the uid decides, where there is one."""
        return self.uid == uid or not (uid and self.uid)


class LiveObjects:
    def __init__(self, cluster: str, system: str, time: LogTime, *, keep: bool) -> None:
        self.kinds: dict[str, dict[str, Entry]] = {}  # A kind is here once the log has a list or an object of it.
        self.field_sets: list[tuple[str, ...]] = []
        self.offset = 0  # of the record that is being read
        self._cluster, self._system, self._time, self._keep = cluster, system, time, keep
        self._places: dict[tuple[str, ...], int] = {}
        self._last_fields: tuple[str, ...] | None = None
        self._last_place = 0

    def get(self, kind: str, name: str) -> Entry | None:
        return self.kinds.get(kind, {}).get(name)

    def names_in(self, kind: str, scope: str) -> list[str]:
        prefix = f"{scope}/" if scope else ""
        return [name for name in self.kinds.get(kind, ()) if name.startswith(prefix)]

    def place_of(self, fields: tuple[str, ...]) -> int:
        if fields not in self._places:
            self._places[fields] = len(self.field_sets)
            self.field_sets.append(fields)
        return self._places[fields]

    def put(
        self, record: ObjectRecord, type: ChangeType, fields: tuple[str, ...], live: int = 0, baseline: bool = False
    ) -> tuple[Change, ...]:
        """In a baseline, the first sight of an object counts nothing, since its past is unknown."""
        kind, name, uid, rv = record.kind, record.name, record.uid, record.rv
        entries = self.kinds.get(kind) or self.kinds.setdefault(kind, {})
        before = entries.get(name)
        if before is not None and before.uid != uid and not before.is_same_object(uid):
            gone = self.drop(kind, name, "UNWATCHED" if type == "RESTORED" else "VANISHED")
            return gone, *self.put(record, type, fields, live, baseline)
        if fields is not self._last_fields:  # Looking them up would hash every name.
            self._last_fields, self._last_place = fields, self.place_of(fields)
        place = self._last_place
        if type == "DELETED":
            entries.pop(name, None)
        else:
            entries[name] = Entry(uid, rv, place, bytes(record.object) if self._keep else b"")
        first, now = before is None, self._time.now
        counts = not (baseline and first) and type != "REFRESHED" and type != "RESTORED"
        change = Change(
            self._cluster,
            self._system,
            kind,
            name,
            uid,
            now,
            self.offset,
            type,
            counts,
            first,
            record.object,
            self.field_sets[place],
            now,
            live,
            before is not None and 0 < rv == before.rv,
            record.emptied,
        )
        return (change,)

    def refresh(self, record: ObjectRecord, fields: tuple[str, ...]) -> tuple[Change, ...]:
        """Take a version whose changes have been counted already, if it may have fields that the one held lacks."""
        held = self.get(record.kind, record.name)
        if held is None or held.uid != record.uid or record.rv < held.rv:
            return ()
        if record.rv == held.rv and fields == self.field_sets[held.field_set]:
            return ()
        return self.put(record, "REFRESHED", fields)

    def drop(self, kind: str, name: str, type: ChangeType) -> Change:
        entry, now = self.kinds[kind].pop(name), self._time.now
        body, fields, counts = Raw(entry.body), self.field_sets[entry.field_set], type == "VANISHED"
        return Change(
            self._cluster, self._system, kind, name, entry.uid, now, self.offset, type, counts, False, body, fields, now
        )
