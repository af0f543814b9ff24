"""The next manifest in the making: records go in, and files of records, snapshots and tables come out."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable
from hashlib import sha256
from pathlib import Path

from streams.batches import batches
from streams.clock import timestamp
from streams.errors import UserError
from streams.fold.collector import collect_rarely
from streams.rules import Rules
from streams.sequence import codec
from streams.sequence.partitions import Place
from streams.sequence.records import Malformed, Record, Snapshot
from streams.store import columns
from streams.store.columns import FileFormat
from streams.store.compaction import appended
from streams.store.contents import Contents
from streams.store.derived import Derived
from streams.store.log import BEFORE_ALL, StoredLog
from streams.store.manifest import File, Life
from streams.tables.loading import json_lines
from streams.tables.rows import Row
from streams.tables.schema import TABLES, VERSION

log = logging.getLogger(__name__)

FLUSH_TEXT_BYTES = 128 << 20
"""The most of one kind of row that waits in the scratch folder."""


class Draft:
    """It takes up the work where the manifest left it, and first makes again whatever other rules have made.

    Without `rules` it only adds to the tables, for a question that must reach past the store's end.
    `advance` is told how many stored records have been read again.
    """

    def __init__(
        self, contents: Contents, rules: Rules | None, *, remake: bool = False, advance: Callable[[int], object] = int
    ) -> None:
        collect_rarely()
        contents.db.execute("SET threads = 1")  # Each thread would hold a row group.
        self.contents, self.manifest, self.rules = contents, contents.manifest, rules
        self.derived: dict[Place, Derived] = {}
        self._waiting: Counter[FileFormat] = Counter()  # bytes
        self._open_digests: dict[str, bytes] = {}
        self._resume(remake, advance)

    def add(self, place: Place, batch: list[tuple[Record, bytes]]) -> bool:
        """Take records, each with its JSON. Returns whether files were written, which is a good time to commit."""
        partition, derived = self.manifest.partition(place), self._derived_of(place)
        numbered = [(seq, record) for seq, (record, _) in enumerate(batch, self.manifest.last + 1)]
        times: list[int] = []
        for index, (record, _) in enumerate(batch):
            if record.cluster not in partition.clusters:
                if type(record) is not Malformed:
                    partition.clusters[record.cluster] = Life(record.time, record.time, type(record) is Snapshot)
            elif type(record) is Snapshot:
                if len(times) < index:
                    times += derived.apply(numbered[len(times) : index])
                _refuse_hole(record, derived.sequencers[record.cluster].now)
        times += derived.apply(numbered[len(times) :])
        for cluster, sequencer in derived.sequencers.items():
            partition.clusters[cluster].until = sequencer.now
        partition.last = self.manifest.last = numbered[-1][0]
        if self.rules:
            rows = ((seq, time, *each) for (seq, _), time, each in zip(numbered, times, batch, strict=True))
            self._write(columns.RECORDS, [columns.record_lines(place, rows)])
        return self._collect(derived, new=True)

    def snapshot_all(self) -> None:
        for derived in self.derived.values():
            self._write(columns.SNAPSHOTS, derived.snapshot_lines(only_if_due=False))

    def add_rows(self, rows: Iterable[Row]) -> None:
        for table, lines in json_lines(rows):
            self._write(columns.OF_TABLE[table.name], [lines])

    def finish(self) -> None:
        """Bring the manifest up to date with all that has been added. More can be added afterwards."""
        self._flush()
        digests = {name: sha256() for name in TABLES}
        rows = (row for derived in self.derived.values() for row in derived.open_rows())
        for page in batches(rows, 10_000):
            for table, lines in json_lines(page):
                digests[table.name].update(lines)
                self._write(columns.OF_TABLE[table.name], [lines])
        for name, form in columns.OF_TABLE.items():
            if self._open_digests.get(name) != digests[name].digest():
                self._open_digests[name] = digests[name].digest()
                final = [file for file in self.manifest.tables[name] if not file.open]
                self.manifest.tables[name] = final + self._to_parquet(form, is_open=True)
            self._discard(form)

    def _resume(self, remake: bool, advance: Callable[[int], object]) -> None:
        manifest = self.manifest
        digests = {**manifest.rules, **self.rules.digests} if self.rules else manifest.rules
        if manifest.tables_version > VERSION:
            raise UserError(f"a newer kubefold has made the tables of {self.contents.store.url}: upgrade this one")
        other_rules = digests != manifest.rules
        # Once old records are gone, only a snapshot has what the builders knew of them.
        remake = remake or manifest.tables_version < VERSION or (other_rules and manifest.kept_from > 0)
        if self.rules and manifest.records and (remake or other_rules):
            log.info("making the %s again from the records", "tables and snapshots" if remake else "snapshots")
        if remake:
            manifest.tables_version, manifest.tables, manifest.snapshots = VERSION, {name: [] for name in TABLES}, []
        if other_rules:
            manifest.rules = digests
            where, current = "list_contains($rules, rules)", list(digests.values())
            kept = (
                self.contents.rewrite(columns.SNAPSHOTS, [file], where, rules=current) for file in manifest.snapshots
            )
            manifest.snapshots = [file for files in kept for file in files]
        stored = StoredLog(self.contents)
        snapshots = stored.snapshots(columns.FOR_EVER)
        for place in [each.place for each in manifest.partitions.values()]:
            derived, start = self._derived_of(place), snapshots.get(place)
            if start:
                derived.restore(stored, start)
            for page in batches(stored.rows(place, start.seq if start else BEFORE_ALL), 1000):
                derived.apply([(seq, codec.decode(text)) for seq, text in page])
                self._collect(derived, new=remake)
                advance(len(page))

    def _derived_of(self, place: Place) -> Derived:
        return self.derived.get(place) or self.derived.setdefault(place, Derived(place, self.rules))

    def _collect(self, derived: Derived, *, new: bool) -> bool:
        rows = derived.final_rows()
        if new:
            self.add_rows(rows)
        self._write(columns.SNAPSHOTS, derived.snapshot_lines())
        is_full = max(self._waiting.values(), default=0) >= FLUSH_TEXT_BYTES
        if is_full:
            self._flush()
        return is_full

    def _flush(self) -> None:
        manifest = self.manifest
        manifest.records = self._appended(columns.RECORDS, manifest.records)
        manifest.snapshots = self._appended(columns.SNAPSHOTS, manifest.snapshots)
        for name, files in manifest.tables.items():
            final = self._appended(columns.OF_TABLE[name], [file for file in files if not file.open])
            manifest.tables[name] = final + [file for file in files if file.open]

    def _appended(self, form: FileFormat, files: list[File]) -> list[File]:
        new = self._to_parquet(form)
        self._discard(form)
        return appended(self.contents, form, files, new)

    def _write(self, form: FileFormat, lines: Iterable[bytes]) -> None:
        for piece in lines:
            with self._spool(form).open("ab") as file:
                self._waiting[form] += file.write(piece)

    def _to_parquet(self, form: FileFormat, *, is_open: bool = False) -> list[File]:
        return self.contents.write_lines(form, self._spool(form), is_open=is_open) if self._waiting[form] else []

    def _discard(self, form: FileFormat) -> None:
        if self._waiting.pop(form, 0):
            self._spool(form).unlink()

    def _spool(self, form: FileFormat) -> Path:
        return self.contents.scratch / f"{Path(form.folder).name}.lines"


def _refuse_hole(snapshot: Snapshot, reach: int) -> None:
    """The fold passes over a snapshot that follows other records, and what comes after would continue nothing."""
    if snapshot.time > reach:
        raise UserError(
            f"the store's {snapshot.system} records of the cluster {snapshot.cluster!r} end at {timestamp(reach)}, "
            f"and these begin at {timestamp(snapshot.time)}: first give `kubefold archive` the files that `trim` "
            "wrote for the time between, or use a new store"
        )
