"""The families of ClusterQueues and cohorts."""

from typing import Any

from streams.api.metrics import Counter, Gauge, Histogram, Integral, Metric, Owner, Reading, Route, StickyGauge

# Kueue's followers export its gauges too, so dashboards filter on this label.
KUEUE: dict[str, Any] = {"upstream": True, "constant": (("replica_role", "leader"),)}
_QUANTITY: dict[str, Any] = {**KUEUE, "scale": 1000}

_QUEUE = ("cluster_queue",)
_PRIORITY = ("cluster_queue", "priority_class")
_CAUSE = ("cluster_queue", "reason", "underlying_cause")
_QUOTA = ("cohort", "cluster_queue", "flavor", "resource")
_COHORT_QUOTA = ("cohort", "flavor", "resource")
_ROUNDED_UP = "It comes from the object's status, where Kueue rounds it up to a whole number."


def _duration(name: str, help: str, labels: tuple[str, ...] = _PRIORITY, buckets: int = 14) -> Histogram:
    return Histogram(
        name,
        help,
        labels,
        buckets=(1, *(2.5 * 2**power for power in range(buckets - 1))),
        mark="derived",
        differs="The count is exact. Objects hold times in whole seconds, so a sample can be off by about a second.",
        **KUEUE,
    )


RESERVING = StickyGauge(
    "kueue_reserving_active_workloads", "Active, unfinished Workloads with a quota reservation.", _QUEUE, **KUEUE
)
RUNNING = StickyGauge(
    "kueue_admitted_active_workloads", "Active, unfinished Workloads that are admitted.", _QUEUE, **KUEUE
)
PENDING = Gauge(
    "kueue_pending_workloads",
    "Workloads that wait for quota: active if the scheduler is about to try them, else inadmissible.",
    ("cluster_queue", "status"),
    mark="derived",
    differs="The split lives in the scheduler's memory: a Workload that it tries again shows as inadmissible. "
    "A Workload in requeue backoff counts as inadmissible, where Kueue may leave it out.",
    **KUEUE,
)
FINISHED = Gauge("kueue_finished_workloads", "Finished Workloads that still exist.", _QUEUE, **KUEUE)
UNADMITTED = Gauge(
    "kueue_unadmitted_workloads",
    "Unfinished Workloads that are not admitted, by the reason.",
    _CAUSE,
    differs="There are no series for a ClusterQueue that does not exist; Kueue has them if it never did.",
    **KUEUE,
)
OLDEST_PENDING = Reading(
    "kubefold_kueue_oldest_pending_workload_timestamp_seconds",
    "When the longest-waiting pending Workload was created, or last sent back to the queue. Absent if none waits.",
    _QUEUE,
    pick=min,
)
STATUS = Gauge(
    "kueue_cluster_queue_status",
    "1 for the state of the ClusterQueue (pending, active or terminating), 0 for the other two.",
    ("cluster_queue", "status"),
    **KUEUE,
)
INFO = Gauge(
    "kueue_cluster_queue_info",
    "Always 1. The labels place the ClusterQueue in the tree of cohorts.",
    ("cluster_queue", "parent_cohort", "root_cohort"),
    **KUEUE,
)
RESERVATION = Reading(
    "kueue_cluster_queue_resource_reservation", "Quota that active Workloads have reserved.", _QUOTA, **_QUANTITY
)
USAGE = Reading("kueue_cluster_queue_resource_usage", "Quota that active, admitted Workloads use.", _QUOTA, **_QUANTITY)
NOMINAL_QUOTA = Reading("kueue_cluster_queue_nominal_quota", "The ClusterQueue's own quota.", _QUOTA, **_QUANTITY)
BORROWING_LIMIT = Reading(
    "kueue_cluster_queue_borrowing_limit",
    "Most that it may borrow from its cohort; +Inf if unset.",
    _QUOTA,
    **_QUANTITY,
)
LENDING_LIMIT = Reading(
    "kueue_cluster_queue_lending_limit", "Most that it lends to its cohort; +Inf if unset.", _QUOTA, **_QUANTITY
)
RESOURCE_PENDING = Gauge(
    "kueue_cluster_queue_resource_pending",
    "Resources that pending Workloads ask for.",
    ("cluster_queue", "resource"),
    mark="derived",
    differs="Until Kueue writes a Workload's requests into its status, they come from the pod templates, without "
    "LimitRanges, RuntimeClass overhead, device claims and configured transformations.",
    **_QUANTITY,
)
WEIGHTED_SHARE = Reading(
    "kueue_cluster_queue_weighted_share",
    "Fair-sharing measure of what the ClusterQueue borrows, over its weight. NaN if it borrows with weight 0.",
    ("cluster_queue", "cohort"),
    mark="derived",
    differs=_ROUNDED_UP,
    **KUEUE,
)
RESOURCE_SECONDS = Integral(
    "kubefold_kueue_resource_seconds_total",
    "Quota held, in cores, bytes or devices times seconds, from reservation until the Workload finishes, is deleted "
    "or deactivated, or gives the quota back. A MultiKueue job counts only in the cluster that runs it.",
    ("cluster_queue", "flavor", "resource"),
    scale=1000,
)
ENDED_SECONDS = Counter(
    "kubefold_kueue_ended_resource_seconds_total",
    "The part of kubefold_kueue_resource_seconds_total that is in runs which have ended, by their outcome: succeeded, "
    "failed, preempted, evicted or deleted. A whole run is added at its end.",
    ("cluster_queue", "flavor", "resource", "outcome"),
    scale=1000 * 1000,
)

RESERVATIONS = Counter(
    "kueue_quota_reserved_workloads_total", "Times that a Workload reserved quota.", _PRIORITY, **KUEUE
)
ADMISSIONS = Counter("kueue_admitted_workloads_total", "Times that a Workload was admitted.", _PRIORITY, **KUEUE)
FINISHES = Counter(
    "kueue_finished_workloads_total",
    "Workloads that finished. A deletion is not a finish.",
    _PRIORITY,
    differs="A concurrent admission counts once, where Kueue also counts each variant.",
    **KUEUE,
)
REMOTE_ADMISSIONS = Counter(
    "multikueue_workloads_admitted_total",
    "Times that a MultiKueue manager's Workload was admitted, by the worker cluster that runs it.",
    ("cluster_queue", "cluster"),
    mark="derived",
    differs="It counts when all of the Workload's checks have passed, where Kueue waits only for MultiKueue's.",
    **KUEUE,
)
EVICTIONS = Counter(
    "kueue_evicted_workloads_total",
    "Times that a Workload with a quota reservation was evicted.",
    (*_CAUSE, "priority_class"),
    **KUEUE,
)
FIRST_EVICTIONS = Counter(
    "kueue_evicted_workloads_once_total",
    "Workloads that were evicted, each counted once for a reason and cause.",
    (*_CAUSE, "priority_class"),
    **KUEUE,
)
PREEMPTIONS = Counter(
    "kueue_preempted_workloads_total",
    "Times that a Workload was preempted, by the ClusterQueue that took its quota.",
    ("preempting_cluster_queue", "reason"),
    differs="Before v0.15 Kueue names only the Workload that preempts across a cohort. "
    "The label is then empty if the log lacks that Workload, or still lacks its LocalQueue an hour later.",
    **KUEUE,
)
RESERVATION_WAIT = _duration("kueue_quota_reserved_wait_time_seconds", "Time from creation or requeue to reservation.")
ADMISSION_WAIT = _duration(
    "kueue_admission_wait_time_seconds", "Time from creation or requeue to admission.", buckets=16
)
CHECKS_WAIT = _duration(
    "kueue_admission_checks_wait_time_seconds", "Time from reservation to admission, for Workloads with checks."
)
READY_WAIT = _duration("kueue_ready_wait_time_seconds", "Time from creation or requeue until the pods are ready.")
START_WAIT = _duration("kueue_admitted_until_ready_wait_time_seconds", "Time from admission until the pods are ready.")
EXECUTION = _duration(
    "kueue_execution_time_seconds", "Time for which a finished Workload was admitted, over all its runs.", buckets=16
)
READY_TO_EVICTED = _duration("kueue_pods_ready_to_evicted_time_seconds", "Time from ready pods to eviction.", _CAUSE)
EVICTION_LATENCY = _duration(
    "kueue_workload_eviction_latency_seconds",
    "Time from eviction until the quota is given back.",
    ("cluster_queue", "reason"),
)

COHORT_INFO = Gauge(
    "kueue_cohort_info",
    "Always 1. The labels place the cohort in its tree. Cohorts in or below a cycle have no series.",
    ("cohort", "parent_cohort", "root_cohort"),
    **KUEUE,
)
COHORT_RUNNING = Gauge(
    "kueue_cohort_subtree_admitted_active_workloads",
    "Active, unfinished Workloads that are admitted anywhere below the cohort.",
    ("cohort",),
    differs="Kueue has no series before the first reservation, and can miscount a cohort that has no Cohort object.",
    **KUEUE,
)
COHORT_ADMISSIONS = Counter(
    "kueue_cohort_subtree_admitted_workloads_total",
    "Times that a Workload was admitted anywhere below the cohort.",
    ("cohort", "priority_class"),
    mark="derived",
    differs="Nothing dates a move to another cohort, so an admission that is read on the wrong side of one counts "
    "for the other cohort.",
    **KUEUE,
)
COHORT_RESERVATION = Gauge(
    "kueue_cohort_subtree_resource_reservations",
    "Quota reserved anywhere below the cohort. Absent at 0.",
    _COHORT_QUOTA,
    **_QUANTITY,
)
COHORT_QUOTA = Reading(
    "kueue_cohort_subtree_quota",
    "The cohort's own quota, plus what its children lend to it. Absent at 0.",
    _COHORT_QUOTA,
    **_QUANTITY,
)
COHORT_WEIGHTED_SHARE = Reading(
    "kueue_cohort_weighted_share",
    "Fair-sharing measure of what the cohort borrows, over its weight. +Inf if it borrows with weight 0.",
    ("cohort",),
    mark="derived",
    differs=_ROUNDED_UP,
    **KUEUE,
)

ALL = tuple(each for each in list(globals().values()) if isinstance(each, Metric))

BY_QUEUE = Owner(
    "ClusterQueue",
    _QUEUE,
    tuple(
        each
        for each in ALL
        if isinstance(each, Counter | Histogram | StickyGauge | Integral) and "cluster_queue" in (each.labels or ())
    ),
)
BY_PREEMPTOR = Owner("preempting ClusterQueue", ("preempting_cluster_queue",), (PREEMPTIONS,))
BY_COHORT = Owner("cohort", ("cohort",), (COHORT_ADMISSIONS,))
OWNERS = (BY_QUEUE, BY_PREEMPTOR, BY_COHORT)

TO_COHORTS = Route(COHORT_ADMISSIONS, climbs=True)  # from "/ClusterQueue", since a cohort may have the same name
TO_PREEMPTOR = Route(PREEMPTIONS)  # from "namespace/LocalQueue"
