"""The story of a Capsule claim: why it was not granted, and who has the pool's resources."""

from itertools import pairwise

from streams.clock import timestamp
from streams.history.why.names import Found
from streams.history.why.objects import Condition, Object, Version, millis, versions
from streams.history.why.sql import Database, life_of, moment, query, trust_notes
from streams.history.why.story import ClaimStory, Reason, Room

KIND = "ResourcePoolClaim"


def story(db: Database, found: Found) -> ClaimStory:
    log, history = life_of(db, found.cluster, "capsule"), versions(db, KIND, found)
    last = history[-1]
    claim, end = last.object, last.time if last.gone else log.until
    pool = claim.status.pool.name or claim.spec.pool
    resources = {name: amount.milli / 1000 for name, amount in claim.spec.claim.items()}
    state = "deleted" if last.gone else "waiting" if _obstacle(claim) else "granted"
    created = millis(claim.metadata.creation_timestamp) or found.since
    notes = trust_notes(db, log, (KIND,), found.namespace, created, end if last.gone else None)

    room: list[Room] = []
    held_by: dict[str, dict[str, float]] = {}
    if state == "waiting":
        now = "cluster = $cluster AND system = 'capsule' AND until IS NULL"
        held = f"SELECT namespace, resource, sum(amount) AS amount FROM holdings WHERE {now} AND pool = $pool"
        for row in query(db, f"{held} GROUP BY ALL ORDER BY amount DESC, namespace", cluster=log.cluster, pool=pool):
            if row.resource in resources:
                held_by.setdefault(row.namespace, {})[row.resource] = row.amount
        limits = f"SELECT resource, amount FROM quotas WHERE {now} AND name = $pool ORDER BY resource"
        for row in query(db, limits, cluster=log.cluster, pool=pool):
            if row.resource in resources:
                free = row.amount - sum(each.get(row.resource, 0) for each in held_by.values())
                room.append(Room("ResourcePool", pool, "", row.resource, row.amount, round(free, 3)))
        if not room:
            notes.append(f"The log has no limit of the pool {pool} for these resources, so what is free is not known.")
    grants = [now.time for was, now in pairwise(history) if _obstacle(was.object) and not _obstacle(now.object)]
    return ClaimStory(
        *found[:3],
        as_of=timestamp(log.until),
        pool=pool,
        resources=resources,
        state=state,
        granted_at=moment(max(grants, default=None)),
        deleted_at=moment(last.time if last.gone else None),
        reasons=_reasons(history, end),
        room=room,
        held_by=held_by,
        notes=notes,
    )


def _obstacle(claim: Object) -> Condition | None:
    """What keeps a claim from being granted. `Bound` does not tell, since it is false while a grant lies unused."""
    conditions = {each.type: each for each in claim.status.conditions}
    ready, exhausted = conditions.get("Ready"), conditions.get("Exhausted")
    if ready and ready.status != "True":
        return ready
    if exhausted is None:
        bound = conditions.get("Bound")
        return None if bound and bound.status == "True" else bound or Condition()
    return None if exhausted.status == "False" else exhausted


def _reasons(history: list[Version], end: int) -> list[Reason]:
    """The first version may be old when the log sees it, and then its condition says since when."""
    spans: list[tuple[int, tuple[str, str] | None]] = []
    for each in history:
        obstacle = _obstacle(each.object)
        why = (obstacle.reason, obstacle.message) if obstacle else None
        if not spans:
            dated = (obstacle.last_transition_time or each.object.metadata.creation_timestamp) if obstacle else None
            spans.append((min(millis(dated) or each.time, each.time), why))
        elif why != spans[-1][1]:
            spans.append((each.time, why))
    ends = [since for since, _ in spans[1:]] + [end]
    return [
        Reason("pool", *why, timestamp(since), max(until - since, 0) / 1000)
        for (since, why), until in zip(spans, ends, strict=True)
        if why
    ]
