"""A state as records of the log. A snapshot holds whole objects, so that any later rules can read it."""

from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from streams.fold.objects import Entry
from streams.fold.shard import Shard
from streams.fold.state import State
from streams.pages import pages
from streams.sequence import records
from streams.sequence.records import FORMAT, Record

_PAGE = 1000


def snapshot(state: State) -> Iterator[Record]:
    """The state must have an observer, so that its entries have bodies, and no open list."""
    for shard in state.shards.values():
        header = _header(shard)
        yield records.Snapshot(**header, sources=tuple(shard.sources.values()))
        # Shelves come first, or their versions would be read with the memos of those in use.
        for (kind, scope, shape), shelf in shard.shelves.items():
            yield from _restored(shelf, **header, kind=kind, shelf=(scope, shape))
        for kind, objects in shard.objects.items():
            yield from _restored(objects.entries, **header, kind=kind)
        yield from accumulated(shard)
        yield from (msgspec.structs.replace(record, time=shard.clock.now) for record in shard.unadopted)
        for kind, buried in shard.buried.items():
            for page in pages(buried.items(), _PAGE):
                yield records.Tombstones(**header, kind=kind, objects=dict(page))
        put_by = (each.record for waiting in shard.waiting.values() for each in waiting)
        yield from (msgspec.structs.replace(each, waits=True) for each in put_by if type(each) is not records.ListEnd)
    for damage in state.damage.values():
        yield records.Malformed(
            v=FORMAT,
            cluster="",
            system=damage.system,
            time=0,
            partition=damage.partition,
            offset=-1,
            cause="trimmed",
            total=damage.total,
        )


def accumulated(shard: Shard) -> Iterator[records.Accumulated]:
    for store in shard.ledger.accumulating():
        for page in pages(store.dump(), _PAGE):
            series = [(labels, list(map(str, numbers))) for labels, numbers in page]
            yield records.Accumulated(**_header(shard), metric=store.metric.declaration(), series=series)


def _restored(entries: Mapping[str, Entry[Any]], **fields: Any) -> Iterator[records.Restored]:
    for name, entry in entries.items():
        body, memo = msgspec.Raw(entry.body), getattr(entry.facts, "memo", None)
        yield records.Restored(**fields, name=name, uid=entry.uid, rv=entry.rv, kept=entry.kept, object=body, memo=memo)


def _header(shard: Shard) -> dict[str, Any]:
    return {"v": FORMAT, "cluster": shard.cluster, "system": shard.system.name, "time": shard.clock.now}
