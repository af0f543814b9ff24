"""What the questions on the tables have in common. Questions and answers survive JSON, so a server can pass them on."""

import csv
import io
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from streams.errors import UserError
from streams.exposition.lines import number
from streams.history.text import spreadsheet_text

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_PLACEHOLDER = re.compile(r"\$(p\d+)")


class Question(Struct, frozen=True, kw_only=True):
    """The window includes `since` and excludes `until`, both in milliseconds. An empty name stands for all."""

    since: int | None = None
    until: int | None = None
    cluster: str = ""
    namespace: str = ""

    def check(self) -> None:
        """Raises UserError. It needs no log, so a command can refuse before it reads one."""
        if self.since is not None and self.until is not None and self.until < self.since:
            raise UserError("--to is before --from")


class Answer(Struct):
    columns: list[str]
    rows: list[dict[str, Any]]  # Values are exact, and times are RFC 3339 in UTC.
    findings: list[str] = []  # why the rows may be incomplete
    notes: list[str] = []
    currency: str = ""

    def csv(self) -> str:
        writer = csv.writer(text := io.StringIO())
        writer.writerow(map(spreadsheet_text, self.columns))
        writer.writerows([_csv_cell(row[name]) for name in self.columns] for row in self.rows)
        return text.getvalue()


def _csv_cell(value: str | float | None) -> str:
    return "" if value is None else spreadsheet_text(value) if isinstance(value, str) else number(value)


class Sql:
    """Runs queries that are put together from parts. Users' text goes in only by way of `parameter`."""

    def __init__(self, db: "DuckDBPyConnection") -> None:
        self._db = db
        self._values: dict[str, object] = {}

    def parameter(self, value: object) -> str:
        """A placeholder for the value, which any later query may use."""
        if isinstance(value, str) and value.encode(errors="replace").decode() != value:
            raise UserError(f"{value!a} is not UTF-8 text")
        name = f"p{len(self._values)}"
        self._values[name] = value
        return f"${name}"

    def table(self, types: dict[str, str], rows: Sequence[Sequence[object]]) -> str:
        """A subquery with these rows. `types` has its columns."""
        columns = [
            f"unnest({self.parameter([row[index] for row in rows])}::{sql_type}[]) AS {name}"
            for index, (name, sql_type) in enumerate(types.items())
        ]
        return f"(SELECT {', '.join(columns)})"

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        return self._db.execute(query, {name: self._values[name] for name in _PLACEHOLDER.findall(query)}).fetchall()

    def value(self, query: str) -> Any:
        return self.rows(query)[0][0]


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some(names: Sequence[str], count: int | None = None) -> str:
    """The first few of `count` names, for a message."""
    more = (len(names) if count is None else count) - 3
    return ", ".join(names[:3]) + (f" and {more:,} more" if more > 0 else "")
