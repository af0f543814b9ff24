"""Use, quota and the number waiting over time, from a store's tables."""

from collections import defaultdict
from itertools import accumulate
from typing import Annotated

from duckdb import DuckDBPyConnection as Database
from msgspec import Meta, Struct

from streams.history.jobs import QUEUED
from streams.history.question import Question, Sql
from streams.history.window import Window
from streams.page.moment import OF_KIND
from streams.page.narrowing import HIDDEN
from streams.page.overview import QueueKind

_MOST_RESOURCES = 40


class TimelineQuestion(Struct, frozen=True):
    kind: QueueKind = "queue"
    name: Annotated[str, Meta(description="Empty for the sum of all, in which flavors are added up too.")] = ""
    cluster: str = ""
    since: int | None = None
    until: int | None = None
    steps: Annotated[int, Meta(ge=1, le=1000)] = 240


class ResourceLine(Struct):
    flavor: str
    resource: str
    reserved: list[float]
    quota: list[float]


class Timeline(Struct):
    """Each value is the exact mean over one step. The steps cover as much of the window as the log does."""

    times: Annotated[list[int], Meta(description="The middle of each step.")]
    step_seconds: float
    waiting: Annotated[list[float], Meta(description="Workloads that wait for quota. A pool has none.")]
    resources: list[ResourceLine]
    findings: list[str]


def timeline(db: Database, question: TimelineQuestion) -> Timeline:
    system, quota_kind, column = OF_KIND[question.kind]
    sql, asked = Sql(db), Question(since=question.since, until=question.until, cluster=question.cluster)
    asked.check()
    window = Window(sql, asked, system)
    lo = min((max(window.lo(life), life.since) for life in window.lives), default=0)
    hi = max(map(window.hi, window.lives), default=0)
    step = (hi - lo) // question.steps
    if step <= 0:
        return Timeline([], 0, [], [], [])
    lo = hi - step * question.steps

    def chosen(name: str) -> str:
        if question.name:
            return f"{name} = {sql.parameter(question.name)}"
        return f"NOT starts_with({name}, '{HIDDEN}')"

    flavor = "flavor" if question.name else "''"
    kinds = f"'{quota_kind}'" if question.name or system != "kueue" else f"'{quota_kind}', 'Cohort'"
    rows = f"""(
        SELECT cluster, 'reserved' AS line, {flavor} AS flavor, resource, amount, since, until
        FROM (FROM holdings UNION ALL FROM dispatched) WHERE system = '{system}' AND {chosen(column)}
        UNION ALL SELECT cluster, 'quota', {flavor}, resource, amount, since, until
        FROM quotas WHERE kind IN ({kinds}) AND {chosen("name")}
        UNION ALL SELECT cluster, 'waiting', '', '', 1, {QUEUED}, coalesce(reserved_at, ended_at)
        FROM attempts WHERE '{system}' = 'kueue' AND {chosen("cluster_queue")})"""
    # Each span is a rise and a fall. One that comes within a step counts there for the rest of that step.
    edges = sql.rows(f"""
        SELECT line, flavor, resource, time // {step} AS index, sum(change), sum(change * ({step} - time % {step}))
        FROM (
            SELECT line, flavor, resource, unnest([greatest(lo, {lo}), hi]) - {lo} AS time,
                unnest([amount, -amount]) AS change
            FROM ({window.spans(window.in_clusters(rows))}) WHERE hi > {lo}
        ) WHERE index < {question.steps} GROUP BY ALL""")
    changes: dict[tuple[str, ...], dict[int, tuple[int, int]]] = defaultdict(dict)
    for line, of_flavor, resource, index, change, within in edges:
        changes[line, of_flavor, resource][index] = change, within

    def means(*key: str) -> list[float]:
        steps = [changes[key].get(index, (0, 0)) for index in range(question.steps)]
        levels = accumulate((change for change, _ in steps), initial=0)
        return [float(level) + float(within) / step for level, (_, within) in zip(levels, steps, strict=False)]

    resources = sorted({(key[1], key[2]) for key in changes if key[0] != "waiting"})
    findings = window.gaps(("Workload", quota_kind))
    if len(resources) > _MOST_RESOURCES:
        findings.append(f"only {_MOST_RESOURCES} of {len(resources)} flavors and resources are drawn")
    return Timeline(
        [lo + index * step + step // 2 for index in range(question.steps)],
        step / 1000,
        means("waiting", "", "") if system == "kueue" else [],
        [ResourceLine(*key, means("reserved", *key), means("quota", *key)) for key in resources[:_MOST_RESOURCES]],
        findings,
    )
