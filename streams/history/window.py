"""The part of a question's window that each cluster's log can speak for, and what is missing from it."""

from collections.abc import Iterator
from typing import NamedTuple

from streams.clock import timestamp
from streams.history.question import Question, Sql
from streams.history.text import in_cluster
from streams.tables.coverage import PATIENCE_MS
from streams.tables.groups import FOREVER
from streams.tables.rows import GapRow

_MOST_GAPS = 20
_CAUSES = {
    "relisted": "had to be listed again: changes may be missing",
    "unstarted": "were not yet watched",
    "resumed": "were not watched, and their changes came later",
    "quiet": "were not watched",
    "silent": "were not watched",
}


class Life(NamedTuple):
    """What the log has of one cluster and system. The columns are those of the table `coverage`."""

    cluster: str
    system: str
    origin: str
    state: str
    since: int
    until: int

    @property
    def has_start(self) -> bool:
        """A watcher's first list shows when earlier work began, but not the work that was deleted by then."""
        return self.origin in ("watcher", "snapshot")


class Window:
    """The bounds of a cluster do not depend on the question's, so windows that meet add up."""

    def __init__(self, sql: Sql, question: Question, system: str) -> None:
        self._sql, self._question, self._system = sql, question, system
        self._all = _lives(sql)
        ours = [life for life in self._all if life.system == system]
        self.lives = [life for life in ours if question.cluster in ("", life.cluster)]
        # In a file, nothing marks the start of one system's records. They are taken to start with the file.
        of_files = min((life.since for life in self._all if life.since), default=0)
        self._start = min((life.since if life.has_start else of_files for life in ours), default=0)

    def lo(self, life: Life) -> int:
        """A cluster that was added to the log counts from then, so that it changes no earlier report."""
        since = self._question.since
        if life.has_start and (since is None or life.since > self._start):
            return max(life.since, since or 0)
        return since or 0

    def hi(self, life: Life) -> int:
        """Nothing is known past the end of a cluster's own log."""
        return min(life.until, self.until)

    @property
    def until(self) -> int:
        return FOREVER if self._question.until is None else self._question.until

    def rows(self, table: str) -> str:
        """The question's rows of a table that has namespaces, each with the bounds of its cluster."""
        query, namespace = self.in_clusters(table), self._question.namespace
        return f"{query} WHERE namespace = {self._sql.parameter(namespace)}" if namespace else query

    def in_clusters(self, table: str) -> str:
        """With the columns `window_lo`, `window_hi` and `log_end`."""
        types = {"cluster": "VARCHAR", "window_lo": "BIGINT", "window_hi": "BIGINT", "log_end": "BIGINT"}
        bounds = [(life.cluster, self.lo(life), self.hi(life), life.until) for life in self.lives]
        return f"SELECT * FROM {table} JOIN {self._sql.table(types, bounds)} USING (cluster)"

    def spans(self, rows: str) -> str:
        """Rows with `since` and `until` as a query of spans, cut to the window."""
        # A month can have millions. A time is stored in microseconds, so `epoch_us` costs nothing.
        return f"""
            SELECT *, greatest(epoch_us(since) // 1000, window_lo) AS lo,
                least(epoch_us(until) // 1000, window_hi) AS hi
            FROM ({rows}) WHERE window_lo < window_hi AND epoch_us(since) < window_hi * 1000
                AND (until IS NULL OR until > since AND epoch_us(until) > window_lo * 1000)"""

    def absence(self) -> str:
        """Why there is nothing to report, if the log has nothing of the system."""
        if self.lives:
            return ""
        cluster = self._question.cluster
        if cluster and all(life.cluster != cluster for life in self._all):
            return f"the log has no cluster {cluster}"
        return f"the log has nothing of {self._system}{in_cluster(cluster)}"

    def systems(self) -> set[str]:
        return {life.system for life in self._all if self._question.cluster in ("", life.cluster)}

    def outside(self) -> Iterator[str]:
        """Where the window reaches past the log. Time before a cluster was added, or after it was retired, is not."""
        since, until = self._question.since, self._question.until
        if not self.lives and (since is not None or until is not None):
            yield f"the log has no records of {self._system}"
        earliest = until if since is None else since
        if self.lives and earliest is not None:
            starts = {(life.since, life.cluster) for life in self.lives if life.origin == "snapshot"}
            if all(start != self._start for start, _ in starts):
                starts.add((self._start, ""))
            for start, cluster in sorted(starts):
                if earliest < start:
                    yield f"the window starts before the log, which starts at {timestamp(start)}{in_cluster(cluster)}"
        latest = max((life.until for life in self._all), default=0)
        for life in self.lives:
            # A watcher's log is always a little behind the present.
            patience = PATIENCE_MS if life.state == "watched" else 0
            end = until if until is not None else max(since or 0, latest if patience else 0)
            if life.state != "retired" and end > life.until + patience:
                yield f"the window ends after the log, which ends at {timestamp(life.until)}{in_cluster(life.cluster)}"

    def gaps(self, kinds: tuple[str, ...], table: str = "gaps") -> list[str]:
        """Those that reach into the window, earliest first."""
        sql, namespace = self._sql, self._question.namespace
        rows = sql.rows(f"""
            SELECT cluster, system, kind, resource, scope, cause, epoch_ms(since), epoch_ms(until), count(*) OVER ()
            FROM ({self.in_clusters(table)})
            WHERE system = {sql.parameter(self._system)} AND list_contains({sql.parameter(["", *kinds])}, kind)
                AND cause <> 'quiet' AND (scope = '' OR {sql.parameter(namespace)} IN ('', scope))
                AND epoch_ms(since) + if(until IS NULL, {PATIENCE_MS}, 0) < {self.until}
                AND coalesce(epoch_ms(until), {FOREVER}) > window_lo
            ORDER BY since, cluster, resource, scope LIMIT {_MOST_GAPS}""")
        found = [gap_text(GapRow(*row[:-1])) for row in rows]
        if rows and rows[0][-1] > len(rows):
            found.append(f"and {rows[0][-1] - len(rows):,} more times, which the table {table} has")
        return found

    def dump_notes(self, plural: str) -> Iterator[str]:
        if any(life.origin == "dump" for life in self.lives):
            yield f"a dump lacks the {plural} that had been deleted when it was taken"

    def undated_ends(self) -> list[Life]:
        """Files whose end is only a guess, and lies within the window."""
        return [life for life in self.lives if life.state == "undated" and self.lo(life) <= life.until < self.until]


def gap_text(gap: GapRow) -> str:
    if gap.cause == "trimmed":
        what = f"the records of {gap.system} were trimmed, and no archive has them"
    else:
        cause = _CAUSES.get(gap.cause, f"were not watched: {gap.cause}")
        what = f"{gap.resource} in {gap.scope} {cause}" if gap.scope else f"{gap.resource} {cause}"
    end = "on" if gap.until is None else f"to {timestamp(gap.until)}"
    return f"from {timestamp(gap.since)} {end}, {what}{in_cluster(gap.cluster)}"


def _lives(sql: Sql) -> list[Life]:
    """A cluster that was retired and came back has one life. In files, a cluster's systems end together."""
    rows = sql.rows("""
        SELECT cluster, system, origin, state, since,
            if(state IN ('watched', 'retired'), until, max(until) OVER (PARTITION BY cluster))
        FROM (
            SELECT cluster, system, first(origin ORDER BY c.since) AS origin, last(state ORDER BY c.since) AS state,
                epoch_ms(min(since)) AS since, epoch_ms(max(until)) AS until
            FROM coverage c GROUP BY cluster, system
        ) ORDER BY ALL""")
    return [Life(*row) for row in rows]
