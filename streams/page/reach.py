"""How far a store reaches."""

from duckdb import DuckDBPyConnection as Database

from streams.clock import now_ms
from streams.history.question import Sql
from streams.page.health import Health, Source, health_of

_HEARTBEATS_MS = 60_000


def reach(db: Database, interval: int) -> Health:
    """A source is stale once it has missed its heartbeats and two of the archiver's writes."""
    sql, recent = Sql(db), now_ms() - _HEARTBEATS_MS - 2 * interval
    sources = []
    for cluster, system, state, since, until, gaps in sql.rows("""
        SELECT cluster, system, arg_max(state, since), epoch_ms(min(since)), epoch_ms(max(until)),
            (SELECT count(*) FROM gaps WHERE gaps.cluster = c.cluster AND gaps.system = c.system)
        FROM coverage c GROUP BY cluster, system ORDER BY ALL"""):
        watched = "current" if until >= recent else "stale"
        shown = {"watched": watched, "retired": "retired"}.get(state, "ended")
        sources.append(Source(cluster, system, "", "", shown, gaps, until, since))
    for cluster, system, resource, scope, cause, since in sql.rows("""
        SELECT cluster, system, resource, scope, cause, epoch_ms(since) FROM gaps WHERE until IS NULL ORDER BY ALL"""):
        sources.append(Source(cluster, system, resource, scope, cause, 1, since))
    return health_of(sources, [], "the store gets no news of them, so the watcher, Kafka or the archiver is down")
