"""The tables of a log that no store holds, built for one question."""

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from duckdb import DuckDBPyConnection

from streams.batches import batches
from streams.sequence.records import Malformed, Record
from streams.sequence.sequencer import Sequencer
from streams.tables.builder import Builder
from streams.tables.loading import connect, json_lines, select_lines
from streams.tables.rows import Row
from streams.tables.schema import TABLES


def rows_of(records: Iterable[Record], *, changes: bool = False) -> Iterator[Row]:
    """Every row of every table. The table `changes` is left empty unless it is asked for."""
    shards: dict[tuple[str, str], tuple[Sequencer, Builder]] = {}
    for offset, record in enumerate(records):
        if type(record) is Malformed:
            continue
        key = record.cluster, record.system
        if key not in shards:
            shards[key] = Sequencer(*key, keep_objects=changes), Builder(*key, changes=changes)
        sequencer, builder = shards[key]
        for change in sequencer.apply(record, offset):
            builder.add(change)
        builder.advance(record, sequencer.now, sequencer.sources)
        yield from builder.take()
    for _, builder in shards.values():
        yield from builder.open_rows()


@contextmanager
def database(records: Iterable[Record], *, changes: bool = False) -> Iterator[DuckDBPyConnection]:
    with TemporaryDirectory(prefix="kubefold-") as scratch:
        paths = {name: Path(scratch, f"{name}.jsonl") for name in TABLES}
        for path in paths.values():
            path.touch()
        for page in batches(rows_of(records, changes=changes), 1000):
            for table, lines in json_lines(page):
                with paths[table.name].open("ab") as file:
                    file.write(lines)
        with closing(connect(scratch)) as db:
            for name, path in paths.items():
                db.execute(f"CREATE TABLE {name} AS {select_lines(TABLES[name])}", {"path": str(path)})
                path.unlink()
            yield db
