"""The changes of one object, read from the tables as the sequencer once gave them."""

from collections.abc import Iterator
from math import inf
from typing import TYPE_CHECKING

from msgspec import Raw

from streams.sequence.changes import ENDS, Change, Gap
from streams.tables.coverage import kind_name

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_CHANGES = """
    SELECT cluster, system, kind_id, concat_ws('/', nullif(namespace, ''), name), uid, epoch_ms(time), "offset", type,
        counts, first, encode(coalesce(object, '')), field_set
    FROM changes WHERE name = ?
"""
_GAPS = """
    SELECT cluster, system, kind, resource, scope, epoch_ms(since), epoch_ms(until) FROM gaps
    WHERE cause = 'relisted' AND epoch_ms(until) >= ?
"""


def changes_of(db: "DuckDBPyConnection", name: str) -> Iterator[Change | Gap]:
    """Of all objects of that name, with the gaps in their streams.

    If there is none, it gives a nameless change of each kind, so that a misspelt kind can be told from a wrong name.
    """
    rows = db.execute(_CHANGES, [name]).fetchall()
    fields = {each: tuple(names) for each, names in db.execute("SELECT name, fields FROM field_sets").fetchall()}
    changes = [Change(*row[:-2], Raw(row[-2]), fields.get(row[-1], ())) for row in rows]  # type: ignore[call-arg]
    if not changes:
        for system, kind in db.execute("SELECT DISTINCT system, kind_id FROM changes").fetchall():
            yield Change("", system, kind, "", "", 0, 0, "SEEN", False, False, Raw())
        return
    streams = {(change.cluster, change.system, change.kind) for change in changes}
    gaps = [
        Gap(cluster, system, kind, *row[3:])
        for row in db.execute(_GAPS, [min(change.time for change in changes)]).fetchall()
        for cluster, system, kind in streams
        if row[:3] == (cluster, system, kind_name(kind))
    ]
    found: list[Change | Gap] = [*changes, *gaps]
    yield from sorted(found, key=_order)


def _order(item: Change | Gap) -> tuple[float, ...]:
    """What a list found comes after its gap, and an object that takes another's name after that one's end."""
    return (item.until, -inf) if isinstance(item, Gap) else (item.time, item.offset, item.type not in ENDS)
