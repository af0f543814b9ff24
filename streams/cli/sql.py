"""`kubefold sql`."""

import csv
import sys
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import click
import duckdb
import msgspec

from streams.cli import source
from streams.errors import UserError
from streams.history.text import aligned, spreadsheet_text
from streams.tables.groups import widen_holdings

_encode = msgspec.json.Encoder(decimal_format="number", enc_hook=str).encode
_NUMBERS = ("int", "float", "double", "decimal")


@click.command()
@click.argument("query")
@click.option("--format", "output_format", default="table", type=click.Choice(["table", "csv", "json"]))
@source.log
def sql(query: str, output_format: str, log: source.Log) -> None:
    """Run one SELECT, in DuckDB's dialect, on the tables that docs/store.md describes.

    "SHOW TABLES" lists them, and "DESCRIBE attempts" gives the columns of one. Times are UTC.
    """
    try:
        statements = duckdb.extract_statements(query)
        if [each.type for each in statements] != [duckdb.StatementType.SELECT]:
            raise UserError("give one SELECT: the tables can only be read")
        reads_changes = "changes" in query.lower()
        with log.database(changes=reads_changes, check_all=reads_changes) as db:
            widen_holdings(db)
            result = db.sql(query)
            numeric = [any(word in each.id for word in _NUMBERS) and each.id != "interval" for each in result.types]
            _WRITERS[output_format](result.columns, _rows(db, result), numeric)
    except duckdb.Error as error:
        raise UserError(" ".join(str(error).partition("\n\n")[0].split())) from None


def _rows(db: duckdb.DuckDBPyConnection, result: duckdb.DuckDBPyRelation) -> Iterator[Sequence[Any]]:
    columns = (_printable(f"#{number}", each.id) for number, each in enumerate(result.types, 1))
    result.create_view("_result")
    db.execute(f"SELECT {', '.join(columns)} FROM _result")
    first = db.fetchmany(1000)  # A query that fails at once prints nothing.
    return chain(first, chain.from_iterable(iter(lambda: db.fetchmany(1000), [])))


def _printable(column: str, type_id: str) -> str:
    if type_id.startswith("timestamp"):
        return f"replace(strftime({column}::TIMESTAMP, '%Y-%m-%dT%H:%M:%S.%gZ'), '.000Z', 'Z')"
    if type_id in ("list", "array", "struct", "map"):
        return f"{{'json': to_json({column})::VARCHAR}}"
    is_plain = type_id in ("boolean", "varchar") or (type_id != "interval" and any(w in type_id for w in _NUMBERS))
    return column if is_plain else f"{column}::VARCHAR"


def _text(value: Any) -> str:
    if isinstance(value, dict):
        return str(value["json"] or "")
    return "" if value is None else value if isinstance(value, str) else _encode(value).decode()


def _write_table(columns: list[str], rows: Iterator[Sequence[Any]], numeric: list[bool]) -> None:
    cells = [columns, *([_text(value) for value in row] for row in rows)]
    click.echo("\n".join(aligned(cells, right=[index for index, is_number in enumerate(numeric) if is_number])))


def _write_csv(columns: list[str], rows: Iterator[Sequence[Any]], numeric: list[bool]) -> None:
    writer = csv.writer(sys.stdout)
    writer.writerow(columns)
    writer.writerows([spreadsheet_text(v) if isinstance(v, str) else _text(v) for v in row] for row in rows)


def _write_json(columns: list[str], rows: Iterator[Sequence[Any]], numeric: list[bool]) -> None:
    if len(set(columns)) < len(columns):
        raise UserError("two columns have the same name, which JSON cannot show: rename one with AS")
    write, separator = sys.stdout.buffer.write, b"\n"
    write(b"[")
    for row in rows:
        values = (msgspec.Raw(value["json"] or "null") if isinstance(value, dict) else value for value in row)
        write(separator + _encode(dict(zip(columns, values, strict=True))))
        separator = b",\n"
    write(b"\n]\n")


_WRITERS = {"table": _write_table, "csv": _write_csv, "json": _write_json}
