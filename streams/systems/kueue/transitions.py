"""What a change counts.

Nothing here reads a queue, so no count depends on which stream is ahead: a label that only a queue knows is left to
a `Route`. A list can hide whole cycles of admission and eviction. A condition that is still true, but since another
time, then counts once.
"""

from collections.abc import Iterator
from datetime import datetime, timedelta

from streams.api.metrics import Histogram, Row
from streams.api.system import Context
from streams.systems.kueue import families, local_families, workloads
from streams.systems.kueue.holding import millis, outcome
from streams.systems.kueue.queues import GROUP
from streams.systems.kueue.runs import Run
from streams.systems.kueue.workload_view import WorkloadView
from streams.systems.kueue.workloads import Workload

_SECOND = timedelta(seconds=1)
_UNBORN = workloads.read(WorkloadView(), Context(lambda tally, group: {}))


def count(before: Workload | None, after: Workload | None, context: Context) -> list[Row]:
    rows: list[Row] = []
    if before and type(run := before.memo) is Run and not run.dispatched:
        then = after.memo if after else None
        if not (type(then) is Run and (then.reserved_at == run.reserved_at or then.dispatched)):
            _count_run(rows, before, after, context.time)
    if after is None:
        return rows
    before = before or _UNBORN
    was, now = before.stage, after.stage
    queue = after.place.cluster_queue
    labels = queue, after.place.priority_class
    # In a concurrent admission the variants reserve quota and are evicted, and the parent only copies that.
    # The parent is the one whose pods get ready and finish.
    if queue and not now.is_parent and not (now.evicted is not None and _is_written_again(before, after)):
        moved = queue != before.place.cluster_queue
        reserves = now.reserved and (moved or not was.reserved or before.reserved_at != after.reserved_at)
        if reserves:
            rows.append((families.RESERVATIONS, labels, 1))
            _observe(rows, families.RESERVATION_WAIT, labels, after.queued_at, after.reserved_at)
        if now.admitted and (moved or not was.admitted or before.admitted_at != after.admitted_at):
            rows.append((families.ADMISSIONS, labels, 1))
            _observe(rows, families.ADMISSION_WAIT, labels, after.queued_at, after.admitted_at)
            if now.has_checks or not reserves:
                _observe(rows, families.CHECKS_WAIT, labels, after.reserved_at, after.admitted_at)
            rows.append((families.TO_COHORTS, (f"/{queue}", labels[1]), millis(after.admitted_at) or context.time))
            if now.worker:
                rows.append((families.REMOTE_ADMISSIONS, (queue, now.worker), 1))
    if not now.is_variant:
        if queue and now.pods_ready == "Started" and (was.pods_ready is None or before.ready_at != after.ready_at):
            _observe(rows, families.READY_WAIT, labels, after.queued_at, after.ready_at)
            _observe(rows, families.START_WAIT, labels, after.admitted_at, after.ready_at)
        if now.finished and not was.finished:
            _count_finish(rows, before, after)
    if (now.evicted is not None or now.evictions != was.evictions) and not now.is_parent:
        _count_evictions(rows, before, after, context)
    return rows


def _is_written_again(before: Workload, after: Workload) -> bool:
    """While a variant moves to another flavor, Kueue can write back the admission that it has just cleared."""
    if before.stage.reserved or before.stage.evicted is None or not (before.reserved_at and after.reserved_at):
        return False
    return after.reserved_at < before.reserved_at


def _count_finish(rows: list[Row], before: Workload, after: Workload) -> None:
    # Kueue v0.15.0 to v0.15.2 clear the admission in the write that finishes, and add the run to the earlier ones.
    cleared = not after.place.cluster_queue and before.stage.reserved and after.stage.evicted is None
    labels = (before if cleared else after).place.cluster_queue, after.place.priority_class
    rows.append((families.FINISHES, labels, 1))
    if after.stage.admitted and after.admitted_at and after.finished_at:
        last_run = max((after.finished_at - after.admitted_at) // _SECOND, 0)
        rows.append((families.EXECUTION, labels, after.earlier_seconds + last_run))
    elif cleared and before.stage.admitted:
        rows.append((families.EXECUTION, labels, after.earlier_seconds))


def _count_evictions(rows: list[Row], before: Workload, after: Workload, context: Context) -> None:
    was, now = before.stage, after.stage
    evicted = now.evicted is not None
    anew = evicted and (was.evicted is None or before.evicted_at != after.evicted_at)
    # The first write leaves the admission in place. If a list hid that write, the version before it has the queue.
    victim = after if evicted and after.place.cluster_queue else before if anew or was.evicted is None else _UNBORN
    queue, priority = victim.place.cluster_queue, after.place.priority_class
    # Kueue evicts a variant again and again while it moves to another flavor, and raises its count each time.
    if queue and (anew or not evicted or now.evicted != was.evicted):
        for reason, cause, times, first in _new_evictions(before, after, anew):
            rows.append((families.EVICTIONS, (queue, reason, cause, priority), times))
            if first:
                rows.append((families.FIRST_EVICTIONS, (queue, reason, cause, priority), 1))
            if evicted and victim.stage.pods_ready is not None:
                _observe(rows, families.READY_TO_EVICTED, (queue, reason, cause), victim.ready_at, after.evicted_at)
    if now.preempted and (anew or not was.preempted):
        rows.append(_preemption(after, queue, context))
    if evicted and before.stage.holding and now.active and not (now.reserved or now.finished):
        labels = before.place.cluster_queue, now.evicted or ""
        _observe(rows, families.EVICTION_LATENCY, labels, after.evicted_at, after.reserved_at)


def _preemption(victim: Workload, queue: str, context: Context) -> Row:
    assert victim.stage.preempted
    reason, named = victim.stage.preempted
    if named or reason == "InClusterQueue":
        return families.PREEMPTIONS, (named or queue, reason), 1
    # Before v0.15 the message names only the Workload, and that names only its LocalQueue until it has quota.
    preemptor: Workload | None = context.find(f"{GROUP}/Workload", victim.preemptor) if victim.preemptor else None
    if preemptor and not preemptor.place.cluster_queue:
        return families.TO_PREEMPTOR, ("/".join(preemptor.place.local_queue), reason), 0
    return families.PREEMPTIONS, (preemptor.place.cluster_queue if preemptor else "", reason), 1


def _count_run(rows: list[Row], before: Workload, after: Workload | None, now: int) -> None:
    """The run that `before` was charged for has ended."""
    assert isinstance(before.memo, Run)
    ending = outcome(after if after and not after.stage.holding else before)[0]
    if ending in ("waiting", "running"):  # It was deleted, or else a list has hidden its eviction.
        ending = "evicted" if after else "deleted"
    queue = before.place.cluster_queue
    for flavor, resource, amount in before.memo.total(now):
        rows.append((families.ENDED_SECONDS, (queue, flavor, resource, ending), amount))


def _new_evictions(before: Workload, after: Workload, anew: bool) -> Iterator[tuple[str, str, int, bool]]:
    """Reason, cause, how many, and whether it is the Workload's first of that sort."""
    earlier = {(reason, cause): times for reason, cause, times in before.stage.evictions}
    shown_reason, _, shown_cause = (after.stage.evicted or "").partition("DueTo")
    for reason, cause, times in after.stage.evictions:
        if times > (known := earlier.get((reason, cause), 0)):
            # In v0.12 and v0.13 only the condition has the cause of a deactivation.
            yield reason, cause or (shown_cause if reason == shown_reason else ""), times - known, not known
    # Kueue v0.11 keeps no statistics, and the next two leave some reasons out of them.
    if anew and after.stage.evictions == before.stage.evictions:
        yield shown_reason, shown_cause, 1, before.evicted_at is None  # A false condition tells of an earlier one.


def _observe(
    rows: list[Row], metric: Histogram, labels: tuple[str, ...], start: datetime | None, end: datetime | None
) -> None:
    if start and end:
        rows.append((metric, labels, (end - start) // _SECOND if end > start else 0))


def count_by_queue(before: Workload | None, after: Workload | None, context: Context) -> list[Row]:
    """`count`, and the same again for the Workload's LocalQueue."""
    rows = count(before, after, context)
    if not (rows and after):
        return rows
    key, mirrors = after.place.local_queue, local_families.MIRRORS
    return rows + [
        (mirrors[metric], key + labels[1:], amount)
        for metric, labels, amount in rows
        if metric in mirrors and labels[0]
    ]
