"""Objects from files. They have no cursor, so a repeat is known by its uid and resourceVersion."""

from streams.sequence import upgrade
from streams.sequence.changes import Change, ChangeType
from streams.sequence.known_fields import known_since
from streams.sequence.log_time import LogTime
from streams.sequence.objects import LiveObjects
from streams.sequence.records import ObjectRecord


class CursorlessObjects:
    def __init__(self, objects: LiveObjects, time: LogTime) -> None:
        # So that reading a file again revives nothing: kind -> uid, or else name -> rv of the deletion.
        self.tombstones: dict[str, dict[str, int]] = {}
        # As `Source.fields`, by kind. It only words a replay's warnings, so no checkpoint has it.
        self.fields: dict[str, dict[str, int]] = {}
        self._objects, self._time = objects, time
        self._last_fields: dict[str, tuple[str, ...]] = {}

    def take(self, record: ObjectRecord, type: ChangeType) -> tuple[Change, ...]:
        kind, name, uid, rv, deleted = record.kind, record.name, record.uid, record.rv, type == "DELETED"
        tombstones = self.tombstones.get(kind) or self.tombstones.setdefault(kind, {})
        if record.opaque_rv:
            version = f"{uid or name} {record.opaque_rv} {deleted}"
            if version in tombstones:
                return ()
            tombstones[version] = 0
        held = self._objects.get(kind, name)
        if held is None or not held.is_same_object(uid):
            deleted_at = tombstones.get(uid or name)
            if deleted_at is not None and (rv <= deleted_at if rv else uid or deleted):
                return ()
            if held is not None:
                tombstones[held.uid] = held.rv
        elif 0 < rv < held.rv + (not deleted):
            # The same version may have been published again with other fields.
            return self._objects.refresh(record, self.fields_of(record)) if rv == held.rv else ()
        if deleted:
            tombstones[uid or name] = rv
        return self._objects.put(record, type, self.fields_of(record), 0, type == "SEEN")

    def fields_of(self, record: ObjectRecord) -> tuple[str, ...]:
        kind, fields = record.kind, upgrade.fields_of(record)
        if fields != self._last_fields.get(kind):
            self._last_fields[kind], known = fields, self.fields.get(kind, {})
            self.fields[kind] = {name: known_since(known, name, kind) or self._time.now for name in fields}
        return fields
