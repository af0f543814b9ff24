"""What the fold keeps of a Workload."""

import re
from datetime import datetime
from functools import lru_cache
from typing import Any

from msgspec import Struct
from msgspec.structs import force_setattr

from streams.api.labels import shared
from streams.api.system import Context, Facts
from streams.systems.kueue.amounts import Amounts, charged, requested
from streams.systems.kueue.runs import DISPATCHED, Run, continued
from streams.systems.kueue.workload_view import WorkloadCondition, WorkloadView

_PREEMPTOR = re.compile(r"preemptor path: (?:[^;/\s]*/)*([^;/\s]+)")
_PREEMPTOR_UID = re.compile(r"\(UID: ([^,)\s]+)")
_WORKER = re.compile(r'The workload (?:got reservation|was admitted) on "([^"]+)"')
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
    holding: bool  # Kueue counts it against its ClusterQueue's quota.
    has_checks: bool
    is_parent: bool  # of a concurrent admission: its variants hold the quota
    is_variant: bool
    worker: str | None  # on a MultiKueue manager, the cluster that runs it, or "" until there is one
    finish_reason: str
    pods_ready: str | None  # the condition's reason, while it is true
    evicted: str | None  # the same
    preempted: tuple[str, str] | None  # why, and by which ClusterQueue, if the message says
    evictions: tuple[tuple[str, str, int], ...]  # reason, cause, and how often so far
    waiting: str | None  # if pending: "next" for the scheduler, "tried" without success, or in "backoff"
    unadmitted: tuple[str, str] | None  # reason and cause


class Workload(Facts, frozen=True):
    place: Placement
    stage: Stage
    amounts: Amounts  # what the admission takes or, while pending, what the Workload asks for
    granted: Amounts  # what the admission took at first, if pods have been reclaimed since
    earlier_seconds: int  # for how long it was admitted in runs that have ended
    preemptor: str  # the uid of the Workload that it is preempted for
    queued_at: datetime | None
    # When each condition last changed, whichever way.
    reserved_at: datetime | None
    admitted_at: datetime | None
    ready_at: datetime | None
    evicted_at: datetime | None
    finished_at: datetime | None
    memo: Run | str | None  # while it is charged. Snapshots of release 0.1.0 have a text here, which means nothing.

    def __post_init__(self) -> None:
        # Here, and not in `read`, so that facts from a checkpoint are shared too.
        force_setattr(self, "place", _shared_place(self.place))
        force_setattr(self, "stage", _shared(self.stage))
        force_setattr(self, "amounts", _shared(self.amounts))
        if self.granted:
            force_setattr(self, "granted", _shared(self.granted))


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
    stats, priority = status.scheduling_stats, spec.priority_class_ref
    preempted, preemptor = _preemption(preemption, cluster_queue) if preemption.status == "True" else (None, "")
    amounts, granted = (
        (requested(spec, status), ()) if waiting else charged(admission, spec, status) if admission else ((), ())
    )
    run = context.memo if type(context.memo) is Run else None
    worker = _worker(view) if status.admission_checks or status.cluster_name or status.nominated_cluster_names else None
    if worker is not None or (run and run.dispatched):  # An eviction wipes MultiKueue's marks.
        worker, run = worker or "", DISPATCHED
    # An evicted Workload keeps its quota until its pods are gone. A deactivated one does not, though `QuotaReserved`
    # can stay true for ever: Kueue frees the quota as soon as it sees the deactivation, and then sets `Evicted`.
    is_freed = finished or (not spec.active and eviction.status == "True")
    holding = reserved and cluster_queue != "" and not is_freed and not is_parent
    if worker is None:
        run = continued(run, reservation.last_transition_time, amounts, context.time) if holding else None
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
            holding,
            len(status.admission_checks) > 0,
            is_parent,
            is_variant,
            worker,
            finish.reason if finished else "",
            ready.reason if ready.status == "True" else None,
            eviction.reason if eviction.status == "True" else None,
            preempted,
            tuple([(each.reason, each.underlying_cause, each.count) for each in stats.evictions]) if stats else (),
            waiting,
            unadmitted,
        ),
        amounts,
        granted,
        status.accumulated_past_execution_time_seconds or status.accumulated_past_exexcution_time_seconds,
        preemptor,
        requeue.last_transition_time or metadata.creation_timestamp,
        reservation.last_transition_time,
        admittance.last_transition_time,
        ready.last_transition_time,
        eviction.last_transition_time,
        finish.last_transition_time,
        run,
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


def _preemption(condition: WorkloadCondition, own_queue: str) -> tuple[tuple[str, str], str]:
    """`Stage.preempted`, and the preemptor's uid. Before v0.15 the message does not name its ClusterQueue."""
    path, uid = _PREEMPTOR.search(condition.message), _PREEMPTOR_UID.search(condition.message)
    queue = path[1] if path else own_queue if condition.reason == "InClusterQueue" else ""
    return (condition.reason, queue), uid[1] if uid else ""


def _worker(view: WorkloadView) -> str | None:
    """A Workload does not say which of its checks is MultiKueue's, so this goes by the marks that it leaves."""
    status, labels = view.status, view.metadata.labels
    if status.cluster_name or status.nominated_cluster_names:
        return status.cluster_name
    is_named_so = False
    for check in status.admission_checks:
        if found := _WORKER.match(check.message):  # Before v0.13 this is the only mark.
            return found[1]
        is_named_so = is_named_so or "multikueue" in check.name
    return "" if is_named_so and not (labels and labels.origin) else None  # A worker's copy has an origin.
