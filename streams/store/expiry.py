"""Bounding the store. As in Kafka, a snapshot takes the place of the records that go, so no counter changes."""

from itertools import takewhile

from streams.batches import batches
from streams.fold.snapshot import snapshot
from streams.fold.state import State
from streams.rules import Rules
from streams.sequence import codec
from streams.sequence.partitions import Place, places_of
from streams.sequence.records import Record, Snapshot
from streams.store import columns
from streams.store.columns import FileFormat
from streams.store.derived import Derived
from streams.store.draft import Draft
from streams.store.log import BEFORE_ALL, EVERYTHING, StoredLog
from streams.store.manifest import File, Life
from streams.tables.rows import ChangeRow
from streams.tables.schema import TABLES

_PAST_THE_CUT = f"seq > coalesce($cuts[list_position($places, system || '/' || partition)], {BEFORE_ALL})"


def expire(draft: Draft, rules: Rules, before: int) -> None:
    """Remove the records that are older than `before`, and the rows that had ended by then."""
    manifest, contents = draft.manifest, draft.contents
    draft.snapshot_all()  # The builders can no longer be brought back by reading from the start.
    draft.finish()

    def without_old(form: FileFormat, files: list[File], where: str, **parameters: object) -> list[File]:
        old = {file for file in files if file.since < before and not file.open}
        return [
            each
            for file in files
            for each in (contents.rewrite(form, [file], where, **parameters) if file in old else [file])
        ]

    for table in TABLES.values():
        if table.span:
            ends_later = f'coalesce(epoch_ms("{table.span[1]}") >= $before, true)'
            files = manifest.tables[table.name]
            manifest.tables[table.name] = without_old(columns.OF_TABLE[table.name], files, ends_later, before=before)

    stored, cuts, lines = StoredLog(contents), {}, contents.scratch / "first.lines"
    with lines.open("wb") as file:
        for place in places_of(rules.systems):
            cut = stored.last_before(place, before)
            if first := _snapshot_at(stored, place, rules, cut, before):
                cuts[str(place)] = cut
                # They take the numbers of the records that they stand for, and may need some below those.
                numbered = list(enumerate(first, cut - len(first) + 1))
                latest = max(record.time for record in first)
                rows = ((seq, latest, record, codec.encode(record)) for seq, record in numbered)
                file.write(columns.record_lines(place, rows))
                _begin_with(draft, place, numbered)
    if cuts:
        where = {"places": list(cuts), "cuts": list(cuts.values())}
        rest = without_old(columns.RECORDS, manifest.records, _PAST_THE_CUT, **where)
        manifest.records = contents.write_lines(columns.RECORDS, lines) + rest
        where["cuts"] = [cut - 1 for cut in cuts.values()]
        manifest.snapshots = without_old(columns.SNAPSHOTS, manifest.snapshots, _PAST_THE_CUT, **where)
    manifest.kept_from = max(manifest.kept_from, before)
    draft.finish()


def _snapshot_at(stored: StoredLog, place: Place, rules: Rules, cut: int, before: int) -> list[Record]:
    state, after = State(rules.systems, keep_objects=True), BEFORE_ALL
    start = stored.snapshots(before - 1, rules.digests).get(place)
    if start:
        state.fold(stored.restored(place, start, EVERYTHING))
        after = start.seq
    state.fold(codec.decode(text) for _, text in takewhile(lambda row: row[0] <= cut, stored.rows(place, after)))
    return list(snapshot(state))


def _begin_with(draft: Draft, place: Place, numbered: list[tuple[int, Record]]) -> None:
    clusters = draft.manifest.partition(place).clusters
    for _, record in numbered:
        if type(record) is Snapshot:
            clusters[record.cluster] = Life(record.time, clusters[record.cluster].until, trimmed=True)
    # An object that has not changed for so long must keep a row in `changes`.
    derived = Derived(place, None)
    for page in batches(numbered, 1000):
        derived.apply(page)
        draft.add_rows(row for row in derived.final_rows() if type(row) is ChangeRow)
