"""The groups by which rows can be added up, as SQL.

A *query of spans* has the columns `lo` and `hi`: the span's start and the first instant after it, in milliseconds.
Some groups are not a row's own, but follow from other objects and change over time. They cut its span in pieces.
"""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

LABEL, NAMESPACE_LABEL = "label:", "namespace_label:"
FOREVER = 1 << 62
WIDENED = ("workload", "owner", "cohort", "tenant")  # the groups that are no columns of the stored `holdings`

_RENAMED = {"workload": "name", "owner": "if(owner_name = '', '', owner_kind || '/' || owner_name)"}

# Each of these says from when a key had a value. Where two rows begin together, the one with the lower rank holds.
_COHORTS = """
    SELECT cluster, name AS key, cohort AS value, epoch_ms(since) AS lo, epoch_ms(until) AS rank
    FROM quotas WHERE kind = 'ClusterQueue'"""
_NAMESPACE_LABELS = """
    SELECT cluster, name AS key, coalesce(labels[{}], '') AS value, epoch_ms(since) AS lo, epoch_ms(until) AS rank
    FROM namespaces"""
_TENANTS = """
    SELECT cluster, namespace AS key, tenant AS value, epoch_ms(since) AS lo, 0 AS rank FROM tenants
    UNION ALL SELECT cluster, namespace, '', 0, 1 FROM tenants
    UNION ALL SELECT gone.cluster, gone.namespace, coalesce(other.tenant, ''), epoch_ms(gone.until), 1
    FROM tenants gone LEFT JOIN tenants other ON (other.cluster, other.namespace) = (gone.cluster, gone.namespace)
        AND other.since <= gone.until AND gone.until < coalesce(other.until, 'infinity')
    WHERE gone.until IS NOT NULL"""


def with_groups(spans: str, groups: Sequence[str], parameter: Callable[[str], str]) -> str:
    """Add the columns g0, g1 and so on to a query of spans from `holdings` or `attempts`.

    A label's key goes through `parameter`, which gives its placeholder. Other groups must be known columns.
    """
    for index, group in enumerate(groups):
        if group == "cohort":
            spans = _cut(spans, "cluster_queue", _COHORTS, f"g{index}")
        elif group == "tenant":
            spans = _cut(spans, "namespace", _TENANTS, f"g{index}")
        elif group.startswith(NAMESPACE_LABEL):
            changes = _NAMESPACE_LABELS.format(parameter(group.removeprefix(NAMESPACE_LABEL)))
            spans = _cut(spans, "namespace", changes, f"g{index}")
        elif group.startswith(LABEL):
            spans = f"SELECT *, coalesce(labels[{parameter(group.removeprefix(LABEL))}], '') AS g{index} FROM ({spans})"
        else:
            spans = f"SELECT *, {_RENAMED.get(group, group)} AS g{index} FROM ({spans})"
    return spans


def _cut(spans: str, key: str, changes: str, column: str) -> str:
    """A key's steps cover all time, the first reaching back and the last on, so the pieces add up to the span."""
    return f"""
        SELECT span.* REPLACE (greatest(span.lo, step.lo) AS lo, least(span.hi, step.hi) AS hi),
            coalesce(step.value, '') AS {column}
        FROM ({spans}) span LEFT JOIN (
            SELECT cluster, key, value, if(row_number() OVER w = 1, 0, lo) AS lo, lead(lo, 1, {FOREVER}) OVER w AS hi
            FROM (
                FROM (SELECT cluster, key, lo, first(value ORDER BY rank, value) AS value FROM ({changes}) GROUP BY ALL)
                QUALIFY value IS DISTINCT FROM lag(value) OVER (PARTITION BY cluster, key ORDER BY lo)
            )
            WINDOW w AS (PARTITION BY cluster, key ORDER BY lo)
        ) step ON step.cluster = span.cluster AND step.key = span.{key} AND span.lo < step.hi AND step.lo < span.hi"""


def widen_holdings(db: "DuckDBPyConnection") -> None:
    """Give `holdings` a column for each group of `usage`. A row is cut where its cohort or tenant changed."""
    stored = f"SELECT *, epoch_ms(since) AS lo, coalesce(epoch_ms(until), {FOREVER}) AS hi FROM stored_holdings"
    (is_view,) = db.execute("SELECT count(*) FROM duckdb_views() WHERE view_name = 'holdings'").fetchall()[0]
    db.execute(f"""
        ALTER {"VIEW" if is_view else "TABLE"} holdings RENAME TO stored_holdings;
        CREATE VIEW holdings AS
        SELECT * EXCLUDE (lo, hi)
            REPLACE (make_timestamptz(lo * 1000) AS since, make_timestamptz(nullif(hi, {FOREVER}) * 1000) AS until)
            RENAME ({", ".join(f"g{index} AS {group}" for index, group in enumerate(WIDENED))})
        FROM ({with_groups(stored, WIDENED, str)})""")
