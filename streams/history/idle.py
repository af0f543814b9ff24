"""Quota that a queue or pool left idle, and what it borrowed beyond its own."""

from collections.abc import Iterator, Sequence

from streams.clock import timestamp
from streams.history.question import Sql, some
from streams.history.text import in_cluster
from streams.history.window import Window
from streams.tables.groups import with_groups

_OF_QUEUES = ("cluster_queue", "pool", "cohort")


class Balance:
    """At each instant, what a queue holds is set against its nominal quota."""

    def __init__(self, sql: Sql, window: Window, system: str) -> None:
        self._sql, self._window, self._is_kueue = sql, window, system == "kueue"
        ours = f"system = {sql.parameter(system)}"
        self._quotas = window.spans(window.in_clusters(f"(SELECT * FROM quotas WHERE {ours})"))
        queue = "cluster_queue" if self._is_kueue else "pool"
        # Jobs that a MultiKueue manager has sent elsewhere are not charged, but the quota that they take is not idle.
        held = f"""(
            SELECT cluster, {queue} AS name, flavor, resource, amount, since, until
            FROM (FROM holdings UNION ALL FROM dispatched) WHERE {ours})"""
        self._held = window.spans(window.in_clusters(held))
        self._limits = f"""
            SELECT *, (row_number() OVER (ORDER BY cluster, kind, name, flavor, resource))::INTEGER AS id
            FROM (SELECT DISTINCT cluster, kind, name, flavor, resource FROM quotas WHERE {ours})"""

    def spans(self, groups: Sequence[str]) -> str:
        """A query of spans with the groups, `use` and `amount`. The use is 1 if idle, or 2 if borrowed (negative)."""
        # Each limit's steps add up to 0, so one running sum over all of them starts afresh for each.
        # That is several times quicker than a window for each limit.
        spans = f"""
            WITH limits AS MATERIALIZED ({self._limits}),
            signed AS MATERIALIZED (
                SELECT id, lo, hi, amount
                FROM ({self._quotas}) JOIN limits USING (cluster, kind, name, flavor, resource)
                UNION ALL SELECT id, lo, hi, -amount
                FROM ({self._held}) JOIN limits USING (cluster, name, flavor, resource) WHERE kind <> 'Cohort'
            ),
            steps AS (SELECT id, lo, amount FROM signed UNION ALL SELECT id, hi, -amount FROM signed ORDER BY id, lo),
            levels AS (
                SELECT id, lo, lead(lo) OVER () AS hi, sum(amount) OVER (ROWS UNBOUNDED PRECEDING) AS amount FROM steps
            )
            SELECT *, if(amount > 0, 1, 2) AS use, if(kind = 'Cohort', '', name) AS cluster_queue,
                name AS pool
            FROM levels JOIN limits USING (id) WHERE lo < hi AND amount <> 0"""
        spans = with_groups(spans, [group if group in _OF_QUEUES else "''" for group in groups], self._sql.parameter)
        if "cohort" in groups:
            column = f"g{groups.index('cohort')}"
            return f"SELECT * REPLACE (if(kind = 'Cohort', name, {column}) AS {column}) FROM ({spans})"
        return spans

    def notes(self) -> Iterator[str]:
        sql = self._sql
        unknown = sql.rows(f"""
            SELECT DISTINCT name FROM (SELECT DISTINCT cluster, name, flavor, resource FROM ({self._held}))
            ANTI JOIN (FROM ({self._limits}) WHERE kind <> 'Cohort') USING (cluster, name, flavor, resource)
            ORDER BY name""")
        if unknown:
            kind, names = "ClusterQueue" if self._is_kueue else "ResourcePool", some([name for (name,) in unknown])
            yield f"the log lacks a quota of the {kind} {names}, so what was idle or borrowed of it is not known"
        starts = dict(sql.rows(f"SELECT cluster, min(lo) FROM ({self._quotas}) GROUP BY cluster"))
        for life in self._window.lives:
            if life.cluster in starts and (life.origin == "dump" or starts[life.cluster] < life.since):
                yield (
                    f"idle quota counts from {timestamp(starts[life.cluster])}{in_cluster(life.cluster)} as if it had "
                    "always been as first seen, and includes what was used by work that the log lacks"
                )
