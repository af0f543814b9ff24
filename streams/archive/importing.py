"""Filling a store from files. It takes all of them or none, and passes over what it has already."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from streams.archive.lateness import Lateness
from streams.batches import batches
from streams.rules import Rules
from streams.sequence import codec
from streams.sequence.partitions import Place, place_of_record
from streams.sequence.records import Malformed, Record, Seen
from streams.store.contents import Contents
from streams.store.draft import Draft
from streams.store.log import EVERYTHING, StoredLog
from streams.store.manifest import Manifest, Partition
from streams.store.overlap import Overlap


class EarlierThanStore(Exception):
    """The records belong before those that are stored."""


def append(draft: Draft, records: Iterable[Record]) -> None:
    stored = StoredLog(draft.contents)
    _add(draft, _not_before(stored.manifest, records), Overlap(stored), Lateness(stored))


def prepend(contents: Contents, rules: Rules, records: Iterable[Record]) -> Draft:
    """Counters and attempts depend on all that came before, so the whole store is written again."""
    old, manifest = StoredLog(contents), contents.manifest
    manifest.records = []
    manifest.partitions = {name: Partition(*each.place) for name, each in manifest.partitions.items()}
    draft = Draft(contents, rules, remake=True)
    _add(draft, records)
    draft.finish()
    new = StoredLog(contents)
    overlap, lateness = Overlap(new), Lateness(new)
    for each in old.manifest.partitions.values():
        _add(draft, old.records(each.place, EVERYTHING), overlap, lateness)
    return draft


def _add(
    draft: Draft, records: Iterable[Record], overlap: Overlap | None = None, lateness: Lateness | None = None
) -> None:
    for page in batches(records, 2000):
        by_place: dict[Place, list[tuple[Record, bytes]]] = defaultdict(list)
        for record in page:
            place = place_of_record(record)
            is_stored = bool(overlap and overlap.has(place, record))
            if lateness:
                lateness.check(place, record, is_stored=is_stored)
            if not is_stored:
                by_place[place].append((record, codec.encode(record)))
        for place, batch in by_place.items():
            draft.add(place, batch)
            draft.manifest.partition(place).position = None  # Kafka may have these records too.


def _not_before(manifest: Manifest, records: Iterable[Record]) -> Iterator[Record]:
    """An object in a dump is dated by its own timestamps, which do not say when the dump was taken."""
    starts = {(system, cluster): life.since for system, cluster, life in manifest.lives()}
    for record in records:
        if starts and type(record) not in (Seen, Malformed):
            start = starts.pop((record.system, record.cluster), 0)
            if record.time < start and start > manifest.kept_from:
                raise EarlierThanStore
        yield record
