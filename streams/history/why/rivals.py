"""The other jobs in a story: who held the quota, who got in first, who preempted it, and who is ahead."""

from typing import Any

import orjson

from streams.history.why.sql import Database, Life, moment, query
from streams.history.why.story import Job, Jobs, Room

_MOST = 20  # jobs in each list

# One row for each of the story's attempts. `queues` are those that it shares quota with.
_WAITS = """waits AS (SELECT unnest(from_json($waits, '[{
    "place": "INTEGER", "uid": "VARCHAR", "name": "VARCHAR", "namespace": "VARCHAR", "local_queue": "VARCHAR",
    "queue": "VARCHAR", "queues": "VARCHAR[]", "resource": "VARCHAR", "priority": "BIGINT", "preemptor": "VARCHAR",
    "created": "BIGINT", "since": "BIGINT", "reserved": "BIGINT", "admitted": "BIGINT"}]'), max_depth := 2))"""

# These bounds are constants, so that files and row groups outside them are not read.
_ATTEMPTS_THEN = """(
    SELECT * FROM attempts WHERE cluster = $cluster AND created_at <= make_timestamptz($until * 1000::BIGINT)
        AND (ended_at IS NULL OR ended_at >= make_timestamptz($since * 1000::BIGINT)))"""
_HELD = "(FROM holdings UNION ALL BY NAME FROM dispatched)"  # A MultiKueue manager's copies take its quota.
_JOB = """other.namespace, other.name AS workload, other.cluster_queue,
          CASE WHEN other.name = '' THEN '' WHEN other.owner_kind = '' THEN 'Workload/' || other.name
               ELSE other.owner_kind || '/' || other.owner_name END AS name"""
_QUEUED_JOB = f"""{_JOB}, other.priority, other.resources[resource] AS amount,
                  epoch_ms(other.queued_at) AS queued_at, epoch_ms(other.admitted_at) AS admitted_at"""
_NOT_ITSELF = "(other.name, other.uid) <> (waits.name, waits.uid)"


def _first(order: str) -> str:
    rank = f"row_number() OVER (PARTITION BY place ORDER BY {order}, other.namespace, other.name, other.uid)"
    return f"QUALIFY {rank} <= {_MOST} ORDER BY place, {rank}"


_COUNTED = "place, count(*) OVER (PARTITION BY place) AS count"

_HOLDERS = f"""
    WITH {_WAITS}, spans AS (
        SELECT place, other.namespace, other.name, other.uid, other.owner_kind, other.owner_name, other.cluster_queue,
               other.amount, least(epoch_ms(other.until), reserved) - greatest(epoch_ms(other.since), waits.since) AS ms
        FROM (SELECT *, unnest(queues) AS shared FROM waits) AS waits JOIN {_HELD} AS other
          ON other.cluster_queue = shared AND other.resource = waits.resource
         AND epoch_ms(other.since) < reserved AND coalesce(epoch_ms(other.until), $until + 1) > waits.since
        WHERE other.cluster = $cluster AND other.system = 'kueue' AND other.amount > 0 AND {_NOT_ITSELF}
          AND (other.owner_kind, other.owner_name) <> ('Workload', waits.name) AND reserved > waits.since
          AND other.cluster_queue IN $queues AND other.resource IN $resources
          AND other.since <= make_timestamptz($until * 1000::BIGINT)
          AND (other.until IS NULL OR other.until >= make_timestamptz($since * 1000::BIGINT))
    ), sums AS (
        SELECT * EXCLUDE (amount, ms), max(amount) AS amount, sum(ms) / 1000 AS seconds, sum(amount * ms) AS weight
        FROM spans GROUP BY ALL
    )
    SELECT {_COUNTED}, {_JOB}, amount, seconds FROM sums AS other {_first("weight DESC")}"""

# Times are whole seconds, so of two admissions in the same second neither is said to be the earlier.
_ADMITTED_BEFORE = f"""
    WITH {_WAITS} SELECT {_COUNTED}, {_QUEUED_JOB}
    FROM (SELECT *, unnest(queues) AS shared FROM waits) AS waits JOIN {_ATTEMPTS_THEN} AS other
      ON other.cluster_queue = shared AND epoch_ms(other.admitted_at) > since AND epoch_ms(other.admitted_at) < admitted
    WHERE {_NOT_ITSELF} AND other.cluster_queue IN $queues
    {_first("coalesce(epoch_ms(other.queued_at) > since, false) DESC, other.admitted_at")}"""

_AHEAD = f"""
    WITH {_WAITS} SELECT {_COUNTED}, {_QUEUED_JOB}
    FROM waits JOIN {_ATTEMPTS_THEN} AS other
      ON (-other.priority, epoch_ms(other.created_at)) < (-waits.priority, created)
    WHERE other.ended_at IS NULL AND other.reserved_at IS NULL AND other.admitted_at IS NULL
      AND ((queue <> '' AND other.cluster_queue = queue)
           OR (other.namespace, other.local_queue) = (waits.namespace, waits.local_queue))
    {_first("other.priority DESC, other.created_at")}"""

_PREEMPTORS = f"""
    WITH {_WAITS} SELECT {_COUNTED}, {_QUEUED_JOB}
    FROM waits JOIN {_ATTEMPTS_THEN} AS other ON other.uid = preemptor
    {_first("other.attempt")}"""

_QUOTAS = """SELECT kind, name, cohort, flavor, resource, amount, epoch_ms(since) AS since, epoch_ms(until) AS until
             FROM quotas WHERE cluster = $cluster AND system = 'kueue'"""


def add(db: Database, log: Life, rows: list[Any]) -> list[str]:
    """Fill in each row's `attempt`. Returns what could not be known for lack of the queues."""
    quotas = query(db, _QUOTAS, cluster=log.cluster)
    notes = _find_queues(db, log, rows) if any(not row.cluster_queue for row in rows) else []
    if not any(quota.kind == "ClusterQueue" for quota in quotas):
        notes.append("The log has no ClusterQueue, so it cannot say what was free, or which other queues share it.")
    waits = [_wait(place, row, quotas, log.until) for place, row in enumerate(rows)]

    timed = [wait for wait in waits if wait["since"] is not None and wait["queue"]]
    for place, jobs in _lists(db, log, _HOLDERS, timed, "since", "reserved").items():
        rows[place].attempt.holders = jobs
    for place, jobs in _lists(db, log, _ADMITTED_BEFORE, timed, "since", "admitted").items():
        rows[place].attempt.admitted_before = jobs
    preempted = [wait for wait in waits if wait["preemptor"]]
    for place, jobs in _lists(db, log, _PREEMPTORS, preempted, "reserved", "left").items():
        rows[place].attempt.preempted_by = jobs.first[0] if jobs.first else _variant(rows[place].preempted_by)
    waiting = [wait for wait, row in zip(waits, rows, strict=True) if row.ended_at is None and row.reserved_at is None]
    for place, jobs in _lists(db, log, _AHEAD, waiting, "left", "left").items():
        rows[place].attempt.ahead = jobs
    if waiting and quotas:
        _add_room(db, log, [rows[wait["place"]] for wait in waiting], [each for each in quotas if each.until is None])
    return notes


def _lists(db: Database, log: Life, sql: str, waits: list[dict[str, Any]], since: str, until: str) -> dict[int, Jobs]:
    """The jobs that a query finds for each wait. `since` and `until` name the times between which they matter."""
    if not waits:
        return {}
    found = {wait["place"]: Jobs() for wait in waits}
    for job in query(
        db,
        sql,
        waits=orjson.dumps(waits).decode(),
        cluster=log.cluster,
        since=min(wait[since] for wait in waits),
        until=max(wait[until] for wait in waits) + 1000,  # Kueue cuts its times to whole seconds.
        queues=sorted({queue for wait in waits for queue in wait["queues"]}),
        resources=sorted({wait["resource"] for wait in waits}),
    ):
        fields = vars(job)
        jobs = found[fields.pop("place")]
        jobs.count = fields.pop("count")
        jobs.first.append(Job(**fields | {name: moment(fields.get(name)) for name in ("queued_at", "admitted_at")}))
    return found


def _variant(preempted_by: str) -> Job | None:
    """A variant of a concurrent admission can preempt, but has no attempts."""
    namespace, _, name = preempted_by.partition("/")
    return Job(namespace, f"Workload/{name}", name, "") if name else None


def _find_queues(db: Database, log: Life, rows: list[Any]) -> list[str]:
    """A pending Workload names only its LocalQueue. If the log lacks that, its other jobs show where it leads."""
    routes = query(
        db,
        """SELECT local_queue, arg_max(cluster_queue, reserved_at) AS queue FROM attempts
           WHERE cluster = $cluster AND namespace = $namespace AND cluster_queue <> '' GROUP BY ALL""",
        cluster=log.cluster,
        namespace=rows[0].namespace,
    )
    notes = []
    for row in rows:
        if not row.cluster_queue:
            queue = next((route.queue for route in routes if route.local_queue == row.local_queue), None)
            row.attempt.cluster_queue = queue or ""
            guess = f"; its other jobs were admitted to {queue}" if queue else ", and so cannot say who held the quota"
            notes.append(f"The log has no LocalQueue {row.namespace}/{row.local_queue}{guess}.")
    return list(dict.fromkeys(notes))


def _wait(place: int, row: Any, quotas: list[Any], end: int) -> dict[str, Any]:
    queue, left = row.attempt.cluster_queue, _known(row.ended_at, end)
    reserved = _known(row.reserved_at, left)
    then = [
        each
        for each in quotas
        if each.kind == "ClusterQueue"
        and each.since <= reserved
        and (each.until is None or each.until > _known(row.queued_at, reserved))
    ]
    cohorts = {each.cohort for each in then if each.name == queue and each.cohort}
    return {
        "place": place,
        **{name: getattr(row, name) for name in ("uid", "name", "namespace", "local_queue", "priority")},
        "queue": queue,
        "queues": sorted({queue, *(each.name for each in then if each.cohort in cohorts)}),
        "resource": row.attempt.contested,
        "preemptor": row.preempted_by_uid,
        "created": row.created_at,
        "since": row.queued_at,
        "reserved": reserved,
        "left": left,
        # One that still waits was passed over also by those admitted in the log's last moment.
        "admitted": _known(row.admitted_at, row.ended_at, end + 1),
    }


def _known(*times: int | None) -> int:
    """The first that is known. A trace may count from the time 0."""
    return next(time for time in times if time is not None)


def _add_room(db: Database, log: Life, rows: list[Any], quotas: list[Any]) -> None:
    held = {
        (each.cluster_queue, each.flavor, each.resource): each.amount
        for each in query(
            db,
            f"""SELECT cluster_queue, flavor, resource, sum(amount) AS amount
               FROM {_HELD}
               WHERE cluster = $cluster AND system = 'kueue' AND until IS NULL GROUP BY ALL""",
            cluster=log.cluster,
        )
    }

    def room(kind: str, name: str, parts: list[Any]) -> Room:
        flavor, resource = parts[0].flavor, parts[0].resource
        quota = sum(each.amount for each in parts)
        used = sum(held.get((each.name, flavor, resource), 0) for each in parts if each.kind == "ClusterQueue")
        return Room(kind, name, flavor, resource, round(quota, 3), round(quota - used, 3))

    for row in rows:
        attempt = row.attempt
        for own in sorted(quotas, key=lambda each: (each.resource, each.flavor)):
            if (own.kind, own.name) == ("ClusterQueue", attempt.cluster_queue) and attempt.resources.get(own.resource):
                attempt.room.append(room("ClusterQueue", own.name, [own]))
                if own.cohort:
                    alike = own.cohort, own.flavor, own.resource
                    shared = [each for each in quotas if (each.cohort, each.flavor, each.resource) == alike]
                    attempt.room.append(room("Cohort", own.cohort, shared))
