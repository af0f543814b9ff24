"""A state as records of the log. A snapshot holds whole objects, so that any later rules can read it."""

from collections.abc import Iterator
from typing import Any

import msgspec

from streams.api.fields import packed
from streams.api.labels import from_stored, label_text, unpack
from streams.batches import batches
from streams.fold.shard import Shard
from streams.fold.state import State
from streams.sequence import records
from streams.sequence.records import FORMAT, Record

_PAGE = 1000


def snapshot(state: State) -> Iterator[Record]:
    """The state must keep its objects."""
    assert state.keep_objects
    for shard in state.shards.values():
        header, sequencer = _header(shard), shard.sequencer
        yield records.Snapshot(**header, sources=tuple(sequencer.sources.values()))
        yield from _restored(shard)
        yield from map(_with_label_text, accumulated(shard))
        for kind, tombstones in sequencer.cursorless.tombstones.items():
            for page in batches(tombstones.items(), _PAGE):
                yield records.Tombstones(**header, kind=kind, objects=dict(page))
        for listing in sequencer.lists.values():
            yield from listing.so_far()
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
    for engine in shard.engines.values():
        for declaration, totals in engine.series.totals():
            for page in batches(totals, _PAGE):
                series = [(labels, list(map(str, numbers))) for labels, numbers in page]
                yield records.Accumulated(**_header(shard), metric=declaration, series=series, guest=engine.id)
    yield from (msgspec.structs.replace(record, time=shard.now) for record in shard.unadopted)


def _with_label_text(record: records.Accumulated) -> records.Accumulated:
    """Format 1 of the log has free label sets as text."""
    if not record.metric.has_free_labels:
        return record
    series = [(label_text(unpack(from_stored(str(labels))).items()), numbers) for labels, numbers in record.series]
    return msgspec.structs.replace(record, series=series)


def _restored(shard: Shard) -> Iterator[records.Restored]:
    header, sequencer = _header(shard), shard.sequencer
    for kind, entries in sequencer.objects.items():
        facts = {each.id: objects.facts for each in shard.engines.values() if (objects := each.objects.get(kind))}
        for name, entry in entries.items():
            memos = {key: getattr(each.get(name), "memo", None) for key, each in facts.items()}
            fields = sequencer.live.field_sets[entry.field_set]
            yield records.Restored(
                **header,
                kind=kind,
                name=name,
                uid=entry.uid,
                rv=entry.rv,
                fields=() if fields == sequencer.usual_fields(kind, name) else packed(fields),
                object=msgspec.Raw(entry.body),
                memo=memos.pop("", None),
                guest_memos={key: memo for key, memo in memos.items() if memo is not None},
            )


def _header(shard: Shard) -> dict[str, Any]:
    return {"v": FORMAT, "cluster": shard.cluster, "system": shard.system.name, "time": shard.now}
