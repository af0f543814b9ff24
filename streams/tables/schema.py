"""The tables as data: names, columns, types and a sentence for each."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, get_type_hints

from streams.tables import rows

VERSION = 1
"""Raise it when the same log would give other rows. A store then makes its tables again from its records."""


class Column(NamedTuple):
    name: str
    type: str  # in DuckDB
    description: str


@dataclass(frozen=True)
class Table:
    name: str
    row: type[rows.Row]
    # The two columns that bound a row in time; the second is NULL while it lasts. A question about a window needs
    # only the rows that touch it. Small tables have None: questions need all their rows, whatever the window.
    span: tuple[str, str] | None

    @property
    def description(self) -> str:
        return " ".join((self.row.__doc__ or "").split())

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        hints = get_type_hints(self.row, include_extras=True)
        return tuple(Column(name, *hints[name].__metadata__) for name in self.row.__struct_fields__)


TABLES = {
    table.name: table
    for table in (
        Table("changes", rows.ChangeRow, ("time", "time")),
        Table("field_sets", rows.FieldSet, None),
        Table("attempts", rows.Attempt, ("created_at", "ended_at")),
        Table("wait_reasons", rows.WaitReason, ("since", "until")),
        Table("holdings", rows.Holding, ("since", "until")),
        Table("dispatched", rows.Dispatched, ("since", "until")),
        Table("quotas", rows.Quota, None),
        Table("namespaces", rows.NamespaceRow, None),
        Table("tenants", rows.TenantRow, None),
        Table("gaps", rows.GapRow, ("since", "until")),
        Table("delays", rows.Delay, ("since", "until")),
        Table("unseen", rows.Unseen, ("since", "until")),
        Table("coverage", rows.Coverage, None),
    )
}
TABLE_OF = {table.row: table for table in TABLES.values()}
