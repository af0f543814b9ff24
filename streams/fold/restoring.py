"""Folding the records that `snapshot` writes."""

from typing import TYPE_CHECKING

from streams.engine import health
from streams.fold import cursorless
from streams.sequence import records

if TYPE_CHECKING:
    from streams.fold.shard import Shard


def begin(shard: "Shard", record: records.Snapshot) -> None:
    """A snapshot is passed over if the records that it stands for have been folded, as from an archive."""
    shard.restoring = shard.restoring or not (shard.objects or shard.sources)
    if not shard.restoring:
        return
    for objects in shard.objects.values():
        for name in list(objects.entries):
            objects.drop(name, counted=False)
    for store in shard.ledger.accumulating():
        for labels in list(store.cells):
            store.forget(labels)
    shard.sources = {(source.kind, source.scope): source for source in record.sources}
    shard.lists, shard.waiting, shard.shelves, shard.buried, shard.unadopted = {}, {}, {}, {}, []
    for source in record.sources:
        if source.cursor is not None:
            shard.mark_known(shard.objects_of(source.kind))


def add_object(shard: "Shard", record: records.Restored) -> None:
    if not shard.restoring:
        return
    objects = shard.objects_of(record.kind)
    # A watcher of other namespaces, whose lists no longer hold, leaves a source without a cursor.
    streams = (shard.sources.get((record.kind, scope)) for scope in (record.name.partition("/")[0], ""))
    if source := next((each for each in streams if each and each.cursor is not None), None):
        shard.context.live, shard.context.kept = 0, record.kept or source.kept or None
    else:
        cursorless.expect_fields(shard, record)
    entry = objects.read(record, record.memo)
    if record.shelf:
        shard.shelves.setdefault((record.kind, *record.shelf), {})[record.name] = entry
    else:
        shard.mark_known(objects)
        objects.put(record.name, entry, counted=False)


def add_series(shard: "Shard", record: records.Accumulated) -> None:
    if shard.restoring:
        load_series(shard, record)


def load_series(shard: "Shard", record: records.Accumulated) -> None:
    metric = health.INVALID if record.metric.name == health.INVALID.name else shard.system.adopt(record.metric)
    if metric is None:
        shard.unadopted.append(record)
    else:
        shard.ledger.load(metric, ((labels, list(map(int, numbers))) for labels, numbers in record.series))


def add_buried(shard: "Shard", record: records.Tombstones) -> None:
    if shard.restoring:
        shard.mark_known(shard.objects_of(record.kind))
        shard.buried.setdefault(record.kind, {}).update(record.objects)
