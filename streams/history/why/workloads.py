"""The stories of Workloads: their attempts, Kueue's reasons, and the hours.

Each query serves all the attempts at once, so a job that was preempted a hundred times takes no longer.
"""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

from streams.clock import timestamp
from streams.history.text import duration
from streams.history.why import rivals
from streams.history.why.names import Found
from streams.history.why.sql import Database, life_of, moment, query, trust_notes
from streams.history.why.story import Attempt, Hours, Reason, WorkloadStory

_LOST = ("failed", "preempted", "evicted")
_SHORT_OF = re.compile(r"quota for (\S+) in flavor")
_WHICH = "name, uid, epoch_ms(created_at) AS created_at"
# The bounds of time let DuckDB skip nearly all of a large store.
_OURS = """cluster = $cluster AND namespace = $namespace
           AND created_at >= make_timestamptz($first_created * 1000::BIGINT)
           AND created_at <= make_timestamptz($last_created * 1000::BIGINT)"""


def stories(db: Database, found: list[Found]) -> list[WorkloadStory]:
    """All of them must be in one cluster and namespace."""
    log = life_of(db, found[0].cluster, "kueue")
    ours: dict[str, Any] = {
        "cluster": log.cluster,
        "namespace": found[0].namespace,
        "names": [each.name for each in found],
        "first_created": min(each.since for each in found),
        "last_created": max(each.since for each in found),
        "end": log.until,
    }
    keys = {(each.name, each.uid, each.since) for each in found}
    rows = [row for row in _attempt_rows(db, ours) if _which(row) in keys]
    for row in rows:
        row.attempt = _attempt(row, log.until)
    _add_reasons(db, ours, rows)
    _add_hours(db, ours | {"last_created": max(row.ended_at or log.until for row in rows)}, rows)
    for row in rows:
        row.attempt.contested = _contested(row.attempt)
    queue_notes = rivals.add(db, log, rows)
    unseen = query(db, f"SELECT {_WHICH}, what, seconds FROM unseen WHERE {_OURS} AND name IN $names", **ours)

    told = []
    for each in found:
        own = [row for row in rows if _which(row) == (each.name, each.uid, each.since)]
        attempts, last = [row.attempt for row in own], own[-1]
        notes = trust_notes(db, log, ("Workload",), each.namespace, each.since, last.ended_at)
        notes += _unseen_notes(row for row in unseen if _which(row) == (each.name, each.uid, each.since))
        if any(row.dispatched for row in own):
            notes.append("This is a MultiKueue manager's copy. The hours are those of the cluster that runs the job.")
        owner = f"{last.owner_kind}/{last.owner_name}" if last.owner_kind else ""
        hours = _sum(hours for attempt in attempts for hours in attempt.hours)
        told.append(WorkloadStory(*each[:4], owner, timestamp(log.until), attempts, hours, notes + queue_notes))
    return told


def _which(row: Any) -> tuple[str, str, int]:
    return row.name, row.uid, row.created_at


def _attempt_rows(db: Database, ours: dict[str, Any]) -> list[Any]:
    return query(
        db,
        f"""SELECT * EXCLUDE (labels, owners, attempt) REPLACE (
                       epoch_ms(created_at) AS created_at, epoch_ms(queued_at) AS queued_at,
                       epoch_ms(reserved_at) AS reserved_at, epoch_ms(admitted_at) AS admitted_at,
                       epoch_ms(ended_at) AS ended_at, resources::MAP(VARCHAR, DOUBLE) AS resources),
                   attempt AS number
            FROM attempts WHERE {_OURS} AND name IN $names ORDER BY number""",
        **ours,
    )


def _attempt(row: Any, end: int) -> Attempt:
    last = end if row.ended_at is None else row.ended_at
    return Attempt(
        row.number,
        row.local_queue,
        row.cluster_queue,
        row.priority,
        row.resources,
        moment(row.queued_at),
        moment(row.reserved_at),
        moment(row.admitted_at),
        moment(row.ended_at),
        waited_seconds=_seconds(row.queued_at, last if row.admitted_at is None else row.admitted_at),
        ran_seconds=_seconds(row.admitted_at, last),
        outcome=row.outcome,
        reason=row.reason,
        message=row.message,
    )


def _seconds(since: int | None, until: int) -> int | None:
    """Kueue cuts its times to whole seconds. The log's are cut alike, so that the parts of a wait add up."""
    return None if since is None else max(until // 1000 - since // 1000, 0)


def _add_reasons(db: Database, ours: dict[str, Any], rows: list[Any]) -> None:
    attempts = {(_which(row), row.number): row.attempt for row in rows}
    for span in query(
        db,
        f"""SELECT {_WHICH}, attempt, waits_for, reason, message,
                   epoch_ms(since) AS since, coalesce(epoch_ms(until), $end) AS until
            FROM wait_reasons WHERE {_OURS} AND name IN $names ORDER BY wait_reasons.since, wait_reasons.until""",
        **ours,
    ):
        if attempt := attempts.get((_which(span), span.attempt)):
            seconds = _seconds(span.since, span.until) or 0
            attempt.reasons.append(Reason(span.waits_for, span.reason, span.message, timestamp(span.since), seconds))


def _add_hours(db: Database, ours: dict[str, Any], rows: list[Any]) -> None:
    """In a concurrent admission the quota is held by variants, which come later, and which the job's Workload owns."""
    spans = query(
        db,
        f"""SELECT {_WHICH}, owner_kind, owner_name, attempt, flavor, resource, amount, outcome,
                   epoch_ms(since) AS since, coalesce(epoch_ms(until), $end) AS until
            FROM holdings WHERE {_OURS} AND system = 'kueue'
             AND (name IN $names OR (owner_kind = 'Workload' AND owner_name IN $names))""",
        **ours,
    )
    by_attempt = {(_which(row), row.number): row for row in rows}
    for span in spans:
        row = by_attempt.get((_which(span), span.attempt))
        if span.owner_kind == "Workload":
            begun = [each for each in rows if each.name == span.owner_name and (each.queued_at or 0) <= span.since]
            row = begun[-1] if begun else None
        if row:
            used = span.amount * max(span.until - span.since, 0) / 3_600_000
            row.attempt.hours.append(Hours(span.flavor, span.resource, used, used if span.outcome in _LOST else 0))
    for row in rows:
        row.attempt.hours = _sum(row.attempt.hours)


def _sum(hours: Iterable[Hours]) -> list[Hours]:
    sums: dict[tuple[str, str], Hours] = {}
    for each in hours:
        total = sums.setdefault((each.flavor, each.resource), Hours(each.flavor, each.resource, 0.0, 0.0))
        total.used, total.lost = total.used + each.used, total.lost + each.lost
    return [sums[key] for key in sorted(sums)]


def _contested(attempt: Attempt) -> str:
    """The resource that Kueue was short of for longest. If it does not say, a device is the likeliest."""
    short: Counter[str] = Counter()
    for reason in attempt.reasons:
        for resource in set(_SHORT_OF.findall(reason.message)):
            short[resource] += round(reason.seconds) + 1
    asked = sorted(name for name, amount in attempt.resources.items() if amount)
    return max(asked, key=lambda name: (short[name], "/" in name, name == "cpu"), default="")


def _unseen_notes(rows: Iterable[Any]) -> list[str]:
    notes = []
    for row in rows:
        if row.what == "runs":
            length = f", of {duration(row.seconds)} in all" if row.seconds else ""
            notes.append(f"It had runs that the log does not show{length}. They are in none of these hours.")
        elif row.what == "end":
            notes.append("A later dump lacks it, so the log does not show how it ended. The hours may be too few.")
        else:
            event = "pods were reclaimed" if row.what == "reclaim" else "it gave its quota back"
            notes.append(f"The log does not show when {event}, so the hours may be off.")
    return list(dict.fromkeys(notes))
