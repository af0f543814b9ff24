"""Rows into DuckDB. They go through a file of JSON lines, which is many times quicker than inserting them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import duckdb
import msgspec

from streams.tables.rows import Row
from streams.tables.schema import TABLE_OF, Table

_encode_lines = msgspec.json.Encoder().encode_lines
_LONGEST_LINE = 40 << 20  # An object may have 16 MiB, and doubles at most when it is quoted.


def connect(scratch: str) -> duckdb.DuckDBPyConnection:
    """An empty database in UTC that downloads nothing. What does not fit in memory goes to the folder `scratch`."""
    config: dict[str, str | bool | int | float | list[str]] = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "temp_directory": scratch,
    }
    db = duckdb.connect(config=config)
    db.execute("SET GLOBAL TimeZone = 'UTC'; SET enable_progress_bar = false")
    return db


def json_lines(rows: Iterable[Row]) -> Iterator[tuple[Table, bytes]]:
    """The lines to add to each table's file."""
    by_type: dict[type[Row], list[Row]] = defaultdict(list)
    for row in rows:
        by_type[type(row)].append(row)
    for row_type, each in by_type.items():
        yield TABLE_OF[row_type], _encode_lines(each)


def select_lines(table: Table) -> str:
    """A query that reads such a file as the table. Its parameter `$path` is the file, or a list of files."""
    stored, selected = [], []
    for name, sql_type, _ in table.columns:
        is_time = sql_type == "TIMESTAMPTZ"
        stored.append(f"'{name}': '{'BIGINT' if is_time else sql_type}'")
        selected.append(f'make_timestamptz("{name}" * 1000) AS "{name}"' if is_time else f'"{name}"')
    return (
        f"SELECT {', '.join(selected)} FROM read_json($path, format = 'newline_delimited', "
        f"columns = {{{', '.join(stored)}}}, maximum_object_size = {_LONGEST_LINE})"
    )
