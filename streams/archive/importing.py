"""Filling a store from files. It takes all of them or none, and passes over what it has already."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from streams.archive.lateness import Lateness
from streams.batches import batches
from streams.files.dumps import Dumps, Identity
from streams.rules import Rules
from streams.sequence import codec
from streams.sequence.partitions import Place, place_of_record
from streams.sequence.records import Absent, Malformed, ObjectRecord, Record, Seen
from streams.store.contents import Contents
from streams.store.draft import Draft
from streams.store.log import EVERYTHING, StoredLog
from streams.store.manifest import Manifest, Partition
from streams.store.overlap import Overlap


class EarlierThanStore(Exception):
    """The records belong before those that are stored."""


def as_dumps(draft: Draft) -> Dumps:
    """The live objects that the store has from files, for later dumps to be compared with."""
    dumps = Dumps()
    for derived in draft.derived.values():
        for each in derived.sequencers.values():
            if not each.sources:
                objects = ((kind, *entry) for kind, entries in each.objects.items() for entry in entries.items())
                versions = ((Identity(each.cluster, each.system, kind, name, e.uid), e.rv) for kind, name, e in objects)
                dumps.add(versions, each.now)
    return dumps


def append(draft: Draft, records: Iterable[Record]) -> None:
    stored = StoredLog(draft.contents)
    _add(draft, _not_before(stored.manifest, _without_known_ends(draft, records)), Overlap(stored), Lateness(stored))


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


def _without_known_ends(draft: Draft, records: Iterable[Record]) -> Iterator[Record]:
    """A dump deletes nothing, so each later one would again be found to lack all that the store has ever had."""
    ended: set[tuple[str, str, str]] = set()
    for derived in draft.derived.values():
        for cluster, each in derived.sequencers.items():
            names = set().union(*each.objects.values()) - derived.unended(cluster)
            ended.update((cluster, each.system, name) for name in names)
    for record in records:
        if isinstance(record, ObjectRecord):
            ended.discard((record.cluster, record.system, record.name))
        elif type(record) is Absent and (record.cluster, record.system, record.name) in ended:
            continue
        yield record


def _not_before(manifest: Manifest, records: Iterable[Record]) -> Iterator[Record]:
    """An object in a dump is dated by its own timestamps, which do not say when the dump was taken."""
    starts = {(system, cluster): life.since for system, cluster, life in manifest.lives()}
    for record in records:
        if starts and type(record) not in (Seen, Absent, Malformed):
            start = starts.pop((record.system, record.cluster), 0)
            if record.time < start and start > manifest.kept_from:
                raise EarlierThanStore
        yield record
