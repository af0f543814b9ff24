"""Objects from files. They have no cursor, so repeats are known by uid and resourceVersion."""

from typing import TYPE_CHECKING

from streams.sequence import records
from streams.sequence.records import ObjectRecord

if TYPE_CHECKING:
    from streams.fold.shard import Shard


def fold(shard: "Shard", record: ObjectRecord) -> None:
    objects = shard.objects_of(record.kind)
    name, uid, rv = record.name, record.uid, record.rv
    deleted = type(record) is records.Deleted
    buried = shard.buried.setdefault(record.kind, {})
    shard.restoring = False  # Files need not move the time on.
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
            expect_fields(shard, record)
            objects.refresh(name, objects.read(record))
        return
    expect_fields(shard, record)
    shard.mark_known(objects)
    objects.put(name, objects.read(record), counted=True, baseline=type(record) is records.Seen)
    if deleted:
        objects.drop(name, counted=True)
        buried[uid or name] = rv


def expect_fields(shard: "Shard", record: ObjectRecord) -> None:
    shard.context.live, shard.context.kept = 0, record.kept or None
    if record.kept and record.kept != tuple(since := shard.kept_of_files.get(record.kind, {})):
        shard.kept_of_files[record.kind] = {field: since.get(field, shard.clock.now) for field in record.kept}
