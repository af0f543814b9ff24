"""What the parts of a story have in common: queries, and how far the log can be trusted."""

import re
from decimal import Decimal
from types import SimpleNamespace
from typing import Any

from duckdb import DuckDBPyConnection as Database

from streams.clock import timestamp
from streams.history.question import Question, Sql
from streams.history.window import Life, Window

__all__ = ["Database", "Life", "life_of", "moment", "query", "trust_notes"]


def query(db: Database, sql: str, **parameters: object) -> list[Any]:
    """Rows with the columns as attributes. Amounts come as floats."""
    result = db.execute(sql, {name: value for name, value in parameters.items() if re.search(rf"\${name}\b", sql)})
    names = [column[0] for column in result.description]
    return [SimpleNamespace(**dict(zip(names, map(_plain, row), strict=True))) for row in result.fetchall()]


def _plain(value: object) -> object:
    return float(value) if isinstance(value, Decimal) else value


def moment(time: int | None) -> str | None:
    return None if time is None else timestamp(time)


def life_of(db: Database, cluster: str, system: str) -> Life:
    return next(life for life in Window(Sql(db), Question(), system).lives if life.cluster == cluster)


def trust_notes(
    db: Database, log: Life, kinds: tuple[str, ...], namespace: str, since: int, until: int | None
) -> list[str]:
    """What the log may have missed of these kinds, in a span that has no end if `until` is None."""
    notes = []
    if log.origin == "dump":
        notes.append("A dump shows only the latest state of the objects that still existed, not how it came about.")
    elif log.has_start and since < log.since:
        notes.append(f"The log starts at {timestamp(log.since)}. What came before is known only from what was left.")
    window = Window(Sql(db), Question(since=since, until=until, cluster=log.cluster, namespace=namespace), log.system)
    return notes + [f"The log has a gap: {gap}." for gap in window.gaps(kinds)]
