"""A state as records of the log. A snapshot holds whole objects, so that any later rules can read it."""

from collections.abc import Iterator
from itertools import islice
from typing import Any, TypeVar

import msgspec

from streams.fold import records
from streams.fold.records import FORMAT, Record
from streams.fold.shard import Shard
from streams.fold.state import State

_PAGE = 1000
T = TypeVar("T")


def snapshot(state: State) -> Iterator[Record]:
    """The state must have an observer, so that its entries have bodies, and no open list."""
    for shard in state.shards.values():
        header = _header(shard)
        yield records.Snapshot(**header, sources=tuple(shard.sources.values()))
        for kind, objects in shard.objects.items():
            for name, entry in objects.entries.items():
                memo = getattr(entry.facts, "memo", None)
                body = msgspec.Raw(entry.body)
                yield records.Restored(
                    **header, kind=kind, name=name, uid=entry.uid, rv=entry.rv, kept=entry.kept, object=body, memo=memo
                )
        yield from accumulated(shard)
        yield from (msgspec.structs.replace(record, time=shard.clock.now) for record in shard.unadopted)
        for kind, buried in shard.buried.items():
            for page in _pages(iter(buried.items())):
                yield records.Buried(**header, kind=kind, objects=dict(page))
        yield from (each.record for waiting in shard.waiting.values() for each in waiting)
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
        for page in _pages(store.dump()):
            series = [(labels, list(map(str, numbers))) for labels, numbers in page]
            yield records.Accumulated(**_header(shard), metric=store.metric.declaration(), series=series)


def _header(shard: Shard) -> dict[str, Any]:
    return {"v": FORMAT, "cluster": shard.cluster, "system": shard.system.name, "time": shard.clock.now}


def _pages(items: Iterator[T]) -> Iterator[list[T]]:
    while page := list(islice(items, _PAGE)):
        yield page
