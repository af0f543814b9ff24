"""Gauges that need both Workloads and queues. Workloads add up in tallies, and each queue reads its own.

A dump may hold only some kinds. A gauge that needs a missing kind is left out, since its 0 would be a guess.
"""

from collections.abc import Iterator, Mapping

from streams.api.metrics import Join, Read, Row, Tally
from streams.api.system import KNOWN_KINDS
from streams.api.views import seconds
from streams.systems.kueue import families, local_families
from streams.systems.kueue.amounts import reading
from streams.systems.kueue.cohorts import path_to_root
from streams.systems.kueue.queues import (
    GROUP,
    LOCAL_QUEUES,
    QUEUE_BUSY,
    QUEUE_POLICY,
    QUEUE_QUOTAS,
    Busy,
    LocalQueue,
    only,
)
from streams.systems.kueue.workloads import Workload

_Key = tuple[str, str]

WAITING = Tally("LocalQueue -> how its pending Workloads wait")
ALL_WAITING = Tally("None -> the LocalQueues that pending Workloads name")
WAITING_SINCE = Tally("LocalQueue -> since when they wait")
REQUESTED = Tally("LocalQueue -> resources that they ask for")
UNADMITTED = Tally("LocalQueue -> (reason, cause)")
FINISHED = Tally("LocalQueue -> None")
# The group is a ClusterQueue or, for the LocalQueue families, a (ClusterQueue, LocalQueue) pair.
HOLDERS = Tally("queue -> whether each reserving Workload is admitted")
HELD = Tally("queue -> (flavor, resource, whether admitted)")


def workload_rows(workload: Workload) -> list[Row]:
    stage, queue = workload.stage, workload.place.local_queue
    if stage.finished:
        return [] if stage.is_variant else [(FINISHED, (queue, None), 1)]
    rows = _held_rows(workload, workload.place.cluster_queue) if stage.reserved else []
    if stage.unadmitted:
        rows.append((UNADMITTED, (queue, stage.unadmitted), 1))
    if stage.waiting:
        rows.append((WAITING, (queue, stage.waiting), 1))
        rows.append((ALL_WAITING, (None, queue), 1))
        for _, resource, amount in workload.amounts:
            rows.append((REQUESTED, (queue, resource), amount))
        if since := workload.queued_at:
            # Requeued keeps its first time through later preemptions; QuotaReserved shows the last.
            if stage.evicted is not None and workload.reserved_at:
                since = max(since, workload.reserved_at)
            rows.append((WAITING_SINCE, (queue, seconds(since)), 1))
    return rows


def workload_rows_by_queue(workload: Workload) -> list[Row]:
    return workload_rows(workload) + _held_rows(workload, (workload.place.cluster_queue, workload.place.local_queue))


def _held_rows(workload: Workload, group: object) -> list[Row]:
    if not (workload.stage.active and workload.stage.holding):
        return []
    admitted = workload.stage.admitted
    rows: list[Row] = [(HOLDERS, (group, admitted), 1)]
    for flavor, name, amount in workload.amounts:
        rows.append((HELD, (group, (flavor, name, admitted)), amount))
    return rows


def _reserved_and_used(held: Mapping[object, int], flavor: str, resource: str) -> tuple[float, float]:
    used = held.get((flavor, resource, True), 0)
    return reading(resource, used + held.get((flavor, resource, False), 0)), reading(resource, used)


def _has(read: Read, kind: str) -> bool:
    return bool(read(KNOWN_KINDS, f"{GROUP}/{kind}"))


def _unseen(read: Read, busy: Busy) -> Busy:
    """Whether a queue has pending and reserving Workloads that the log lacks."""
    return (False, False) if _has(read, "Workload") else busy


def _unseen_in(read: Read, cluster_queue: str) -> Busy:
    return (False, False) if _has(read, "Workload") else only(read, QUEUE_BUSY, cluster_queue)


def blind_spots(read: Read) -> Iterator[str]:
    """What a log that was made from files cannot show."""
    has_workloads, has_queues = _has(read, "Workload"), _has(read, "ClusterQueue")
    if not has_workloads and (has_queues or _has(read, "LocalQueue")):
        yield "there is no Workload, so what waits and runs is left out for each queue whose status says it is in use"
    if has_workloads and not has_queues:
        yield "there is no ClusterQueue, so quotas, their use and pending Workloads are left out"
    lost = {key: count for key, count in read(ALL_WAITING, None).items() if not read(LOCAL_QUEUES, key)}
    if lost and has_queues:
        yield (
            "pending Workloads whose LocalQueue is missing are in no ClusterQueue's gauges: "
            f"there are {sum(lost.values())}, as in {'/'.join(min(lost))}"
        )


def _empty_backlog_rows(name: str, read: Read) -> Iterator[Row]:
    """The zeros of a ClusterQueue in which nothing waits."""
    if _unseen_in(read, name)[0] or (not _has(read, "LocalQueue") and read(ALL_WAITING, None)):
        return
    for status in "active", "inadmissible":
        yield families.PENDING, (name, status), 0
    for _, resource, *_ in only(read, QUEUE_QUOTAS, name)[1]:
        yield families.RESOURCE_PENDING, (name, resource), 0


def _pending(queue: LocalQueue, read: Read) -> dict[str, int]:
    policy = only(read, QUEUE_POLICY, queue.cluster_queue)
    waiting = read(WAITING, queue.key) if policy else {}
    is_active, strict = policy or (False, False)
    # StrictFIFO keeps a Workload that does not fit at the head of the queue; BestEffortFIFO sets it aside.
    active = waiting.get("next", 0) + (waiting.get("tried", 0) if strict else 0) if is_active else 0
    return {"active": active, "inadmissible": sum(waiting.values()) - active}


def _backlog_rows(key: _Key, read: Read) -> Iterator[Row]:
    """One LocalQueue's part of its ClusterQueue's gauges."""
    queue: LocalQueue = only(read, LOCAL_QUEUES, key)
    name = queue.cluster_queue
    if not read(QUEUE_POLICY, name):
        return
    yield families.FINISHED, (name,), 0 if queue.stopped else read(FINISHED, key).get(None, 0)
    if queue.stopped or _unseen_in(read, name)[0]:
        return
    for status, count in _pending(queue, read).items():
        yield families.PENDING, (name, status), count
    for resource, amount in read(REQUESTED, key).items():
        yield families.RESOURCE_PENDING, (name, resource), amount
    for cause, count in read(UNADMITTED, key).items():
        yield families.UNADMITTED, (name, *cause), count
    if since := read(WAITING_SINCE, key):
        yield families.OLDEST_PENDING, (name,), min(since)


def _usage_rows(name: str, read: Read) -> Iterator[Row]:
    """One ClusterQueue's use of its quota, and its part of each cohort's above it."""
    if _unseen_in(read, name)[1]:
        return
    cohort, quotas = only(read, QUEUE_QUOTAS, name)
    held = read(HELD, name)
    for flavor, resource, *_ in quotas:
        reserved, used = _reserved_and_used(held, flavor, resource)
        yield families.RESERVATION, (cohort, name, flavor, resource), reserved
        yield families.USAGE, (cohort, name, flavor, resource), used
    for above in path_to_root(cohort, read):
        yield families.COHORT_RUNNING, (above,), read(HOLDERS, name).get(True, 0)
        for (flavor, resource, _), amount in held.items():
            yield families.COHORT_RESERVATION, (above, flavor, resource), amount


def _local_rows(key: _Key, read: Read) -> Iterator[Row]:
    queue: LocalQueue = only(read, LOCAL_QUEUES, key)
    name = queue.cluster_queue
    if queue.active:
        for status in "True", "False", "Unknown":
            yield local_families.STATUS, (*key, status), int(status == queue.active)
    unseen_pending, unseen_holders = _unseen(read, queue.busy)
    cluster_queue = only(read, QUEUE_QUOTAS, name)
    if cluster_queue and not unseen_holders:
        holders, held = read(HOLDERS, (name, key)), read(HELD, (name, key))
        yield local_families.RESERVING, key, sum(holders.values())
        yield local_families.RUNNING, key, holders.get(True, 0)
        for flavor, resource, *_ in cluster_queue[1]:
            reserved, used = _reserved_and_used(held, flavor, resource)
            yield local_families.RESERVATION, (*key, flavor, resource), reserved
            yield local_families.USAGE, (*key, flavor, resource), used
    if queue.stopped:
        return
    if not unseen_pending and (_has(read, "ClusterQueue") or not read(WAITING, key)):
        for status, count in _pending(queue, read).items():
            yield local_families.PENDING, (*key, status), count
    yield local_families.FINISHED, key, read(FINISHED, key).get(None, 0)
    if cluster_queue:
        for cause, count in read(UNADMITTED, key).items():
            yield local_families.UNADMITTED, (*key, name, *cause), count


EMPTY_BACKLOG = Join(QUEUE_QUOTAS, _empty_backlog_rows)
BACKLOG = Join(LOCAL_QUEUES, _backlog_rows)
USAGE = Join(QUEUE_QUOTAS, _usage_rows)
LOCAL = Join(LOCAL_QUEUES, _local_rows)
