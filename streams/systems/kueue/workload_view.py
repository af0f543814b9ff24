"""The fields of a Workload that the fold reads, in v1beta2 and v1beta1."""

from msgspec import field

from streams.api.quantity import Quantity
from streams.api.views import Condition, Time, View

GATE_ANNOTATION = "kueue.x-k8s.io/admission-gated-by"
Resources = dict[str, Quantity]


class Labels(View):
    parent: str = field(default="", name="kueue.x-k8s.io/concurrent-admission-parent")
    origin: str = field(default="", name="kueue.x-k8s.io/multikueue-origin")


class Annotations(View):
    gated_by: str = field(default="", name=GATE_ANNOTATION)


class Owner(View):
    kind: str = ""


class WorkloadMetadata(View):
    namespace: str = ""
    creation_timestamp: Time | None = None
    deletion_timestamp: Time | None = None
    labels: Labels | None = None
    annotations: Annotations | None = None
    owner_references: tuple[Owner, ...] = ()


class Requirements(View):
    requests: Resources = field(default_factory=dict)
    limits: Resources = field(default_factory=dict)


class Container(View):
    resources: Requirements | None = None
    restart_policy: str = ""


class PodSpec(View):
    containers: tuple[Container, ...] = ()
    init_containers: tuple[Container, ...] = ()
    resources: Requirements | None = None
    overhead: Resources | None = None


class Template(View):
    spec: PodSpec | None = None


class PodSet(View):
    name: str = "main"
    count: int = 1
    template: Template | None = None


class PriorityClassRef(View):
    name: str = ""


class WorkloadSpec(View):
    active: bool = True
    queue_name: str = ""
    priority_class_ref: PriorityClassRef | None = None
    priority_class_name: str = ""  # v1beta1
    pod_sets: tuple[PodSet, ...] = ()


class Assignment(View):
    name: str = "main"
    count: int | None = None
    flavors: dict[str, str] = field(default_factory=dict)
    resource_usage: Resources = field(default_factory=dict)


class Admission(View):
    cluster_queue: str = ""
    pod_set_assignments: tuple[Assignment, ...] = ()


class Reclaimable(View):
    name: str = ""
    count: int = 0


class Request(View):
    resources: Resources = field(default_factory=dict)


class Eviction(View):
    reason: str = ""
    underlying_cause: str = ""
    count: int = 0


class SchedulingStats(View):
    evictions: tuple[Eviction, ...] = ()


class RequeueState(View):
    requeue_at: Time | None = None


class WorkloadCondition(Condition):
    message: str = ""


class Check(View):
    name: str = ""
    state: str = ""
    message: str = ""


class WorkloadStatus(View):
    conditions: tuple[WorkloadCondition, ...] = ()
    admission: Admission | None = None
    admission_checks: tuple[Check, ...] = ()
    reclaimable_pods: tuple[Reclaimable, ...] = ()
    resource_requests: tuple[Request, ...] = ()
    scheduling_stats: SchedulingStats | None = None
    requeue_state: RequeueState | None = None
    cluster_name: str = ""
    nominated_cluster_names: tuple[str, ...] = ()
    accumulated_past_execution_time_seconds: int = 0
    accumulated_past_exexcution_time_seconds: int = 0  # v1beta1 spells it so.


class WorkloadView(View):
    metadata: WorkloadMetadata = field(default_factory=WorkloadMetadata)
    spec: WorkloadSpec = field(default_factory=WorkloadSpec)
    status: WorkloadStatus = field(default_factory=WorkloadStatus)
