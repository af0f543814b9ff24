"""Queues, pools and experiments at one moment, from a store's tables."""

from collections.abc import Iterator
from typing import Annotated, Any

import msgspec
from duckdb import DuckDBPyConnection as Database
from msgspec import Meta, Struct

from streams.api import views
from streams.api.system import AnyKind, Context
from streams.history.jobs import QUEUED
from streams.history.objects import latest_objects
from streams.history.question import Sql
from streams.page.narrowing import HIDDEN
from streams.page.overview import (
    Experiments,
    ExperimentsQuestion,
    Queue,
    QueueKind,
    Queues,
    QueuesQuestion,
    Use,
    arranged,
    counted,
)
from streams.page.protocol import Refusal
from streams.store.columns import FOR_EVER
from streams.systems.capsule.claims import CLAIM
from streams.systems.katib import EXPERIMENT
from streams.systems.kueue.kinds import CLUSTER_QUEUE

OF_KIND = {"queue": ("kueue", "ClusterQueue", "cluster_queue"), "pool": ("capsule", "ResourcePool", "pool")}
"""For each kind, its system, its kind in the table `quotas`, and its column in `holdings`."""

At = Annotated[int | None, Meta(description="By default, the end of the store.")]


class PastQueuesQuestion(QueuesQuestion, frozen=True):
    at: At = None


class PastExperimentsQuestion(ExperimentsQuestion, frozen=True):
    at: At = None


class MembersQuestion(Struct, frozen=True):
    name: str
    cluster: str = ""
    kind: QueueKind = "queue"
    at: At = None


class Member(Struct):
    """A Workload; or in a pool, a namespace's grants or a claim that waits. Another team's has no names."""

    namespace: str
    name: Annotated[str, Meta(description="`Kind/name`, as /why takes it.")]
    state: Annotated[str, Meta(description="`running`, `starting`, `waiting` or `granted`.")]
    resources: dict[str, float]
    since: int | None = None
    priority: int | None = None
    reason: str = ""
    message: str = ""


class Members(Struct):
    """Those that hold quota, and then those that wait, by priority and age."""

    queue: Queue
    rows: list[Member]


def queues(db: Database, question: PastQueuesQuestion) -> Queues:
    return arranged(_queues(db, question.kind, question.at), question)


def experiments(db: Database, question: PastExperimentsQuestion) -> Experiments:
    found = _facts(db, EXPERIMENT, question.at)
    return counted(((cluster, each.namespace, each.status, 1) for cluster, each in found), question)


def members(db: Database, question: MembersQuestion) -> Members:
    name, cluster, at = question.name, question.cluster, question.at
    found = [each for each in _queues(db, question.kind, at) if (each.cluster, each.name) == (cluster, name)]
    if not found:
        raise Refusal(404, f"there is no {question.kind} {name!r} to show at that time")
    (queue,) = arranged(found, QueuesQuestion()).rows
    return Members(queue, list((_in_pool if question.kind == "pool" else _in_queue)(db, queue, at)))


def _during(at: int | None, since: str = "since", until: str = "until") -> str:
    time = FOR_EVER if at is None else at
    return f"epoch_ms({since}) <= {time} AND coalesce(epoch_ms({until}) > {time}, true)"


def _state(at: int | None) -> str:
    time = FOR_EVER if at is None else at
    return f"""CASE WHEN epoch_ms(admitted_at) <= {time} THEN 'running'
                    WHEN epoch_ms(reserved_at) <= {time} THEN 'starting' ELSE 'waiting' END"""


def _queues(db: Database, kind: str, at: int | None) -> list[Queue]:
    system, quota_kind, column = OF_KIND[kind]
    sql, found = Sql(db), dict[tuple[str, str], Queue]()

    def of(cluster: str, name: str) -> Queue:
        return found.get((cluster, name)) or found.setdefault((cluster, name), Queue(cluster, name))

    for cluster, name, flavor, resource, cohort, quota, held, namespaces in sql.rows(f"""
        SELECT cluster, name, flavor, resource, max(cohort), sum(quota)::DOUBLE, sum(held)::DOUBLE,
            list(DISTINCT namespace)
        FROM (
            SELECT cluster, name, flavor, resource, cohort, amount AS quota, 0 AS held, '' AS namespace
            FROM quotas WHERE kind = '{quota_kind}' AND {_during(at)}
            UNION ALL SELECT cluster, {column}, flavor, resource, '', 0, amount, namespace
            FROM (FROM holdings UNION ALL FROM dispatched) WHERE system = '{system}' AND {_during(at)}
        ) GROUP BY ALL"""):
        queue = of(cluster, name)
        queue.cohort = cohort or queue.cohort
        queue.uses.append(Use(flavor, resource, quota, held))
        queue.namespaces += filter(None, namespaces)
    if kind == "pool":
        for cluster, claim in _waiting_claims(db, at):
            queue = of(cluster, claim.pool)
            queue.trouble, queue.waiting = "exhausted", queue.waiting + 1
            queue.namespaces.append(claim.namespace)
    else:
        for cluster, name, state, count, namespaces in sql.rows(f"""
            SELECT cluster, cluster_queue, {_state(at)}, count(*), list(DISTINCT namespace)
            FROM attempts WHERE {_during(at, QUEUED, "ended_at")} GROUP BY ALL"""):
            setattr(of(cluster, name), state, count)
            of(cluster, name).namespaces += filter(None, namespaces)
        for cluster, each in _facts(db, CLUSTER_QUEUE, at):
            of(cluster, each.name).trouble = "" if each.status == "active" else "inactive"
    return [queue for queue in found.values() if queue.name and not queue.name.startswith(HIDDEN)]


def _in_queue(db: Database, queue: Queue, at: int | None) -> Iterator[Member]:
    sql = Sql(db)
    for namespace, name, state, resources, *rest in sql.rows(f"""
        SELECT a.namespace,
            CASE WHEN owner_name <> '' THEN owner_kind || '/' || owner_name WHEN a.name <> '' THEN 'Workload/' || a.name
                 ELSE '' END,
            state, resources, epoch_ms(if(state = 'running', admitted_at, queued_at)) AS began, priority,
            coalesce(nullif(reason, ''), waits_for, ''), coalesce(message, '')
        FROM (
            SELECT * EXCLUDE (reason, message), {_state(at)} AS state FROM attempts
            WHERE cluster = {sql.parameter(queue.cluster)} AND cluster_queue = {sql.parameter(queue.name)}
                AND {_during(at, QUEUED, "ended_at")}
        ) a LEFT JOIN (FROM wait_reasons WHERE {_during(at)}) USING (cluster, uid, attempt)
        ORDER BY state, priority DESC, began, a.name"""):
        yield Member(namespace, name, state, {key: float(each) for key, each in resources.items()}, *rest)


def _in_pool(db: Database, pool: Queue, at: int | None) -> Iterator[Member]:
    sql = Sql(db)
    for namespace, resources in sql.rows(f"""
        SELECT namespace, map(list(resource), list(amount)) FROM (
            SELECT namespace, resource, sum(amount)::DOUBLE AS amount FROM holdings
            WHERE cluster = {sql.parameter(pool.cluster)} AND pool = {sql.parameter(pool.name)} AND {_during(at)}
            GROUP BY ALL ORDER BY resource
        ) GROUP BY ALL ORDER BY namespace"""):
        yield Member(namespace, "", "granted", resources)
    for cluster, claim in _waiting_claims(db, at):
        if (cluster, claim.pool) == (pool.cluster, pool.name):
            amounts = {resource: thousandths / 1000 for resource, thousandths in claim.resources.items()}
            yield Member(claim.namespace, f"{CLAIM.name}/{claim.name}", "waiting", amounts, reason="Exhausted")


def _waiting_claims(db: Database, at: int | None) -> list[tuple[str, Any]]:
    return [(cluster, claim) for cluster, claim in _facts(db, CLAIM, at) if claim.conditions.get("Exhausted")]


def _facts(db: Database, kind: AnyKind, at: int | None) -> Iterator[tuple[str, Any]]:
    """Each object's cluster, and what its system reads in it."""
    for cluster, _, _, body in latest_objects(db, kind.name, [kind.id], FOR_EVER if at is None else at):
        view = views.salvage(msgspec.Raw(body or "{}"), kind.view)[0]
        yield cluster, kind.read(view, Context(lambda tally, group: {}))
