"""What the fold keeps of a Workload, and the quota that it holds."""

import re
from collections.abc import Sequence
from datetime import datetime
from functools import lru_cache
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import force_setattr

from streams.api.labels import shared
from streams.api.metrics import Row
from streams.api.system import Context, Facts
from streams.api.views import seconds
from streams.systems.kueue import families
from streams.systems.kueue.amounts import Amounts, charged, requested
from streams.systems.kueue.queues import QUEUE_COHORT
from streams.systems.kueue.workload_view import WorkloadCondition, WorkloadView

_PREEMPTOR = re.compile(r"preemptor path: (?:[^;/\s]*/)*([^;/\s]+)")
_PREEMPTOR_UID = re.compile(r"\(UID: ([^,)\s]+)")
_ABSENT = WorkloadCondition()

# Gives back the first of equal values, so that a million Workloads hold a few thousand tuples between them.
_shared: Any = lru_cache(maxsize=1 << 15)(lambda value: value)


class Placement(Struct, frozen=True, array_like=True, gc=False, cache_hash=True):
    local_queue: tuple[str, str]  # namespace and name
    priority_class: str
    cluster_queue: str  # of the admission; "" without one


@lru_cache(maxsize=1 << 15)
def _shared_place(place: Placement) -> Placement:
    """Its strings become labels and keys, which are found sooner if they are the very same."""
    namespace, name = map(shared, place.local_queue)
    return Placement(_shared((namespace, name)), shared(place.priority_class), shared(place.cluster_queue))


class Stage(Struct, frozen=True, array_like=True, gc=False, cache_hash=True):
    """Where a Workload is in its life. Finishing, and the first write of an eviction, leave the rest as it was."""

    active: bool
    reserved: bool
    admitted: bool
    finished: bool
    has_checks: bool
    is_parent: bool  # of a concurrent admission: its variants hold the quota
    is_variant: bool
    pods_ready: str | None  # the condition's reason, while it is true
    evicted: str | None  # the same
    preempted: tuple[str, str, str] | None  # why, and by which ClusterQueue or else by which Workload's uid
    evictions: tuple[tuple[str, str, int], ...]  # reason, cause, and how often so far
    waiting: str | None  # if pending: "next" for the scheduler, "tried" without success, or in "backoff"
    unadmitted: tuple[str, str] | None  # reason and cause


class Workload(Facts, frozen=True):
    place: Placement
    stage: Stage
    amounts: Amounts  # what the admission takes or, while pending, what the Workload asks for
    queued_at: datetime | None
    # When each condition last changed, whichever way.
    reserved_at: datetime | None
    admitted_at: datetime | None
    ready_at: datetime | None
    evicted_at: datetime | None
    finished_at: datetime | None
    memo: str  # the admission's ClusterQueue, once the log has held it: this tells deleted from not yet seen

    def __post_init__(self) -> None:
        # Here, and not in `read`, so that facts from a checkpoint are shared too.
        force_setattr(self, "place", _shared_place(self.place))
        force_setattr(self, "stage", _shared(self.stage))
        force_setattr(self, "amounts", _shared(self.amounts))


def read(view: WorkloadView, context: Context) -> Workload:
    metadata, spec, status = view.metadata, view.spec, view.status
    reservation = admittance = ready = finish = eviction = preemption = requeue = replacement = _ABSENT
    for condition in status.conditions:
        match condition.type:
            case "QuotaReserved":
                reservation = condition
            case "Admitted":
                admittance = condition
            case "PodsReady":
                ready = condition
            case "Finished":
                finish = condition
            case "Evicted":
                eviction = condition
            case "Preempted":
                preemption = condition
            case "Requeued":
                requeue = condition
            case "WaitingForReplacementPods":
                replacement = condition

    admission = status.admission
    cluster_queue = admission.cluster_queue if admission else ""
    reserved, admitted, finished = reservation.status == "True", admittance.status == "True", finish.status == "True"
    if cluster_queue and reservation is _ABSENT:  # Kueue before v0.5 has no step between the two.
        reservation, reserved, admitted = admittance, True, True
    is_parent = metadata.labels is not None and metadata.labels.parent == "true"
    is_variant = False
    for owner in metadata.owner_references:
        is_variant = is_variant or owner.kind == "Workload"

    waiting = unadmitted = None
    if not (reserved or finished or is_parent) and spec.active:
        waiting = _waiting(view, reservation, requeue, replacement)
    if not (admitted or finished or is_variant or metadata.deletion_timestamp):
        cause = "" if reserved else reservation.reason or "PendingEvaluation"
        unadmitted = admittance.reason or "NoReservation", cause
    seen_queue = context.memo or ""
    if seen_queue != cluster_queue:
        exists = not context.repeat and context.read(QUEUE_COHORT, cluster_queue)
        seen_queue = shared(cluster_queue) if exists else ""
    stats, priority = status.scheduling_stats, spec.priority_class_ref
    return Workload(
        Placement(
            (metadata.namespace, spec.queue_name),
            priority.name if priority else spec.priority_class_name,
            cluster_queue,
        ),
        Stage(
            spec.active,
            reserved,
            admitted,
            finished,
            len(status.admission_checks) > 0,
            is_parent,
            is_variant,
            ready.reason if ready.status == "True" else None,
            eviction.reason if eviction.status == "True" else None,
            _preemption(preemption, cluster_queue) if preemption.status == "True" else None,
            tuple([(each.reason, each.underlying_cause, each.count) for each in stats.evictions]) if stats else (),
            waiting,
            unadmitted,
        ),
        requested(spec, status) if waiting else charged(admission, spec, status) if admission else (),
        requeue.last_transition_time or metadata.creation_timestamp,
        reservation.last_transition_time,
        admittance.last_transition_time,
        ready.last_transition_time,
        eviction.last_transition_time,
        finish.last_transition_time,
        seen_queue,
    )


def _waiting(
    view: WorkloadView, reservation: WorkloadCondition, requeue: WorkloadCondition, replacement: WorkloadCondition
) -> str | None:
    annotations, backoff, reason = view.metadata.annotations, view.status.requeue_state, reservation.reason
    if reason == "OnHold" or replacement.status == "True" or (annotations and annotations.gated_by):
        return None
    # Kueue clears `requeueAt` once that time has come, so no clock is needed.
    if requeue.status == "False" or (backoff and backoff.requeue_at):
        return "backoff"
    untried_or_preempting = reason in ("", "PendingEvaluation", "WaitingForPreemptedWorkloads")
    return "next" if untried_or_preempting or "Pending the preemption of" in reservation.message else "tried"


def _preemption(condition: WorkloadCondition, own_queue: str) -> tuple[str, str, str]:
    """Before v0.15 the message has no path."""
    if found := _PREEMPTOR.search(condition.message):
        return condition.reason, found[1], ""
    if condition.reason == "InClusterQueue":
        return condition.reason, own_queue, ""
    found = _PREEMPTOR_UID.search(condition.message)
    return condition.reason, "", found[1] if found else ""


def holds_quota(workload: Workload) -> bool:
    """Deactivation does not end this, though it takes a Workload out of Kueue's gauges: its pods still run."""
    stage = workload.stage
    return stage.reserved and not stage.finished and not stage.is_parent and workload.place.cluster_queue != ""


def holdings(workload: Workload) -> Sequence[Row]:
    if not holds_quota(workload):
        return ()
    queue, stage = workload.place.cluster_queue, workload.stage
    rows: list[Row] = []
    for flavor, name, amount in workload.amounts:
        rows.append((families.RESOURCE_SECONDS, (queue, flavor, name), amount))
    if stage.active:
        rows.append((families.RESERVING, (queue,), 1))
        if stage.admitted:
            rows.append((families.RUNNING, (queue,), 1))
    return rows


class HeldQuota(NamedTuple):
    """A Workload's latest reservation. Times are the object's own, in milliseconds, or None where it has none.

    | The Workload                         | holding | cluster_queue, amounts, reserved_at | released_at   |
    | has quota, even if evicted or paused | True    | set                                 | None          |
    | finished with quota                  | False   | still set                           | the finish    |
    | gave its quota back, or never had it | False   | "", () and None                     | the give-back |

    In the last case `released_at` means something only if an earlier version was holding. Reclaimed pods
    lower `amounts` and keep `reserved_at`: the object does not say when that happened.
    """

    holding: bool
    cluster_queue: str
    namespace: str
    local_queue: str
    amounts: Amounts
    reserved_at: int | None
    released_at: int | None


def quota_held(facts: Workload) -> HeldQuota:
    place, stage = facts.place, facts.stage
    holding, changed_at = holds_quota(facts), _millis(facts.reserved_at)
    if holding or (stage.reserved and place.cluster_queue and not stage.is_parent):
        released_at = None if holding else _millis(facts.finished_at)
        return HeldQuota(holding, place.cluster_queue, *place.local_queue, facts.amounts, changed_at, released_at)
    return HeldQuota(False, "", *place.local_queue, (), None, None if stage.reserved else changed_at)


def _millis(time: datetime | None) -> int | None:
    return None if time is None else seconds(time) * 1000
