"""The scheduler, as Pods show it: bindings, waits, pending Pods and preemptions, for any scheduler in the cluster.

It needs a watch on every Pod, so it is watched only when `--systems` names it. These families measure something
other than kube-scheduler's own, and so have other names. Its latency histograms come by sampling.
"""

from collections.abc import Iterator

from msgspec import field

from streams.api.fields import stored
from streams.api.labels import shared
from streams.api.metrics import Counter, Gauge, Histogram, Reading, Row
from streams.api.pod_fields import POD_SPEC
from streams.api.system import Context, Facts, Kind, System
from streams.api.views import Condition, Time, View, seconds
from streams.systems.namespaces import namespace_kind

BINDINGS = Counter(
    "kubefold_pod_bindings_total",
    "Pods bound to a node. Pods created with a node name pass no scheduler, and are left out.",
    ("scheduler",),
    differs="Misses Pods that were both created and bound within a gap in the watch.",
)
FAILURES = Counter(
    "kubefold_pod_scheduling_failures_total",
    "Times that a Pod became unschedulable or met a scheduler error.",
    ("scheduler", "reason"),
    mark="derived",
    differs="Counts a Pod once however often it is retried. scheduler_schedule_attempts_total counts each attempt.",
)
TIME_TO_BIND = Histogram(
    "kubefold_pod_time_to_bind_seconds",
    "Time from a Pod's creation to its binding, time behind scheduling gates included.",
    ("scheduler", "gated"),
    buckets=tuple(2**power for power in range(13)),
    mark="derived",
    differs="From the Pod's own timestamps, which are whole seconds: each time can be off by one second.",
)
OBSERVED_TIME_TO_BIND = Histogram(
    "kubefold_pod_observed_time_to_bind_seconds",
    "Time from seeing a Pod without scheduling gates to seeing it bound.",
    ("scheduler",),
    buckets=tuple(0.01 * 2**power for power in range(20)),
    scale=1000,
    mark="derived",
    differs="Near scheduler_pod_scheduling_sli_duration_seconds, but from receive times, so with the watch's jitter.",
)
UNTIMED = Counter(
    "kubefold_pod_untimed_bindings_total",
    "Bindings left out of the observed time to bind, because no one unbroken watch saw both ends of the wait.",
    ("scheduler",),
)
PENDING = Gauge(
    "kubefold_pods_pending",
    "Pods that wait for a node, by state: gated, waiting, unschedulable or error.",
    ("scheduler", "state"),
    differs="States of Pods, not the queues of scheduler_pending_pods: a Pod in backoff shows its last failure.",
)
GATED = Gauge("kubefold_pods_gated", "Pending Pods that this scheduling gate holds back.", ("gate",))
OLDEST_PENDING = Reading(
    "kubefold_oldest_pending_pod_created_timestamp_seconds",
    "Creation time of the oldest Pod that waits for a node.",
    ("scheduler",),
    pick=min,
)
PREEMPTED = Counter(
    "kubefold_pods_preempted_total",
    "Pods that a scheduler evicted to make room for another.",
    mark="derived",
    differs="Counts each Pod once. scheduler_preemption_victims_sum also has victims that were stopped before "
    "their binding, and those that a retry chose again before they were gone.",
)

_FAILURE_STATES = {"Unschedulable": "unschedulable", "SchedulerError": "error"}
_FAILURE_REASONS = {state: reason for reason, state in _FAILURE_STATES.items()}
_BOUND, _ABANDONED = "bound", "abandoned"  # the states that are not pending


class Metadata(View):
    creation_timestamp: Time | None = None
    deletion_timestamp: Time | None = None


class Gate(View):
    name: str = ""


class Spec(View):
    node_name: str = ""
    scheduler_name: str = "default-scheduler"
    scheduling_gates: tuple[Gate, ...] = ()


class Status(View):
    phase: str = ""
    conditions: tuple[Condition, ...] = ()


class PodView(View):
    metadata: Metadata = field(default_factory=Metadata)
    spec: Spec = field(default_factory=Spec)
    status: Status = field(default_factory=Status)


# Whether the Pod was ever gated; then the `Context.live` and the time at which it was first seen without gates.
Wait = tuple[bool, int, int | None]
_NO_CONDITION = Condition()


class Pod(Facts, frozen=True):
    """Nearly all Pods are bound. Their facts hold no object of their own, and stay equal while they run."""

    scheduler: str
    state: str
    preempted: bool
    waited: int | None = None  # of a bound Pod: the seconds from its creation to its binding
    created: int | None = None  # this and the rest: of an unbound Pod
    gates: tuple[str, ...] = ()
    memo: Wait | None = None


def read_pod(view: PodView, context: Context) -> Pod:
    scheduled, preempted = _NO_CONDITION, False
    for condition in view.status.conditions:
        if condition.type == "PodScheduled":
            scheduled = condition
        elif condition.type == "DisruptionTarget":
            preempted = condition.status == "True" and condition.reason == "PreemptionByScheduler"
    spec, created = view.spec, view.metadata.creation_timestamp
    scheduler = shared(spec.scheduler_name)
    if spec.node_name:
        bound = scheduled.last_transition_time if scheduled.status == "True" else None
        waited = max(int((bound - created).total_seconds()), 0) if bound and created else None
        return Pod(scheduler, _BOUND, preempted, waited)

    gates = tuple(dict.fromkeys([shared(gate.name) for gate in spec.scheduling_gates]))
    was_gated, live, ungated_at = context.memo or (False, 0, None)
    if ungated_at is None and not gates:
        live, ungated_at = context.live, context.time
    # The reason outlasts the gates, so it tells of the past and not of the present.
    wait = (was_gated or bool(gates) or scheduled.reason == "SchedulingGated", live, ungated_at)
    state = _unbound_state(view, scheduled)
    return Pod(scheduler, state, preempted, None, seconds(created) if created else None, gates, wait)


def _unbound_state(view: PodView, scheduled: Condition) -> str:
    if view.metadata.deletion_timestamp or view.status.phase in ("Succeeded", "Failed"):
        return _ABANDONED
    if view.spec.scheduling_gates:
        return "gated"
    return _FAILURE_STATES.get(scheduled.reason, "waiting") if scheduled.status == "False" else "waiting"


def pod_gauges(pod: Pod) -> Iterator[Row]:
    if pod.state in (_BOUND, _ABANDONED):
        return
    yield PENDING, (pod.scheduler, pod.state), 1
    if pod.created is not None:
        yield OLDEST_PENDING, (pod.scheduler,), pod.created
    for gate in pod.gates:
        yield GATED, (gate,), 1


def count_pod(before: Pod | None, after: Pod | None, context: Context) -> Iterator[Row]:
    if after is None:
        return
    if after.state == _BOUND:
        if before and before.memo:
            yield from _count_binding(after, before.memo, context)
    elif after.state in _FAILURE_REASONS and not (before and before.state == after.state):
        yield FAILURES, (after.scheduler, _FAILURE_REASONS[after.state]), 1
    if after.preempted and not (before and before.preempted):
        yield PREEMPTED, (), 1


def _count_binding(pod: Pod, wait: Wait, context: Context) -> Iterator[Row]:
    was_gated, live, ungated_at = wait
    labels = (pod.scheduler,)
    yield BINDINGS, labels, 1
    if pod.waited is not None:
        yield TIME_TO_BIND, (pod.scheduler, "true" if was_gated else "false"), pod.waited
    if ungated_at is not None and live and live == context.live:
        yield OBSERVED_TIME_TO_BIND, labels, context.time - ungated_at
    else:
        yield UNTIMED, labels, 1


POD = Kind(
    group="",
    name="Pod",
    plural="pods",
    versions=("v1",),
    fields=stored(
        f"spec.{POD_SPEC}",
        "spec.ephemeralContainers[].{name, image, resources}",
        """status.{conditions, containerStatuses, ephemeralContainerStatuses, hostIP, initContainerStatuses, message,
            nominatedNodeName, observedGeneration, phase, podIP, qosClass, reason, resize, resourceClaimStatuses,
            startTime}""",
    ),
    view=PodView,
    facts=Pod,
    read=read_pod,
    gauges=pod_gauges,
    counts=count_pod,
)

SYSTEM = System(
    name="scheduler",
    table="pod_scheduling",
    kinds=(POD, namespace_kind(requires=None)),
    metrics=(
        BINDINGS,
        FAILURES,
        TIME_TO_BIND,
        OBSERVED_TIME_TO_BIND,
        UNTIMED,
        PENDING,
        GATED,
        OLDEST_PENDING,
        PREEMPTED,
    ),
    opt_in=True,
)
