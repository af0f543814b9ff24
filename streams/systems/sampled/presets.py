"""The families that each preset samples. Their labels and buckets are whatever the target serves."""

from dataclasses import replace
from functools import partial

from streams.api.metrics import Counter, Histogram, Metric, Reading

NANO = 10**9
_LOWER_BOUND = "Starts at 0 with the first sample, and lacks what happened between a process's last sample and its end."


def declare(name: str, kind: str, help: str, buckets: tuple[float, ...] = ()) -> Metric:
    if kind == "gauge":
        return Reading(name, help, None, mark="sampled", upstream=True, differs="As old as the last sample.")
    total = partial(Histogram, buckets=buckets) if kind == "histogram" else Counter
    return total(name, help, None, mark="sampled", upstream=True, differs=_LOWER_BOUND, scale=NANO)


_SCHEDULER = (
    declare(
        "scheduler_scheduling_attempt_duration_seconds",
        "histogram",
        "Time of one attempt to schedule a pod: choosing a node, and binding.",
    ),
    declare("scheduler_scheduling_algorithm_duration_seconds", "histogram", "Time spent choosing a node."),
    declare(
        "scheduler_framework_extension_point_duration_seconds",
        "histogram",
        "Time in all plugins of one extension point. Bind is the bind request.",
    ),
    declare("rest_client_request_duration_seconds", "histogram", "Time of the target's calls to the API server."),
    declare("rest_client_requests_total", "counter", "The target's calls to the API server."),
    declare("scheduler_e2e_scheduling_duration_seconds", "histogram", "Time of one attempt, up to Kubernetes 1.23."),
    declare("scheduler_binding_duration_seconds", "histogram", "Time of the bind request, up to Kubernetes 1.20."),
    declare("scheduler_e2e_scheduling_latency_microseconds", "histogram", "Time of one attempt, in old releases."),
    declare(
        "scheduler_scheduling_algorithm_latency_microseconds",
        "histogram",
        "Time spent choosing a node, in old releases.",
    ),
    declare("scheduler_binding_latency_microseconds", "histogram", "Time of the bind request, in old releases."),
    declare("rest_client_request_latency_microseconds_sum", "counter", "Total time of API calls, in old releases."),
    declare("rest_client_request_latency_microseconds_count", "counter", "Timed API calls, in old releases."),
    declare("rest_client_request_status_codes", "counter", "The target's calls to the API server, in old releases."),
)

NFD_BUILD_INFO = declare("nfd_master_build_info", "gauge", "nfd-master's version. The value is its start time.")
_NFD = tuple(
    declare(f"nfd_master_{name}", "counter" if name.endswith("_total") else "histogram", help)
    for name, help in {
        "node_update_requests_total": "Passes of nfd-master over a node.",
        "node_updates_total": "Passes that changed a node's labels, annotations or resources.",
        "node_feature_group_update_requests_total": "Evaluations of a NodeFeatureGroup.",
        "node_update_failures_total": "Passes over a node that kept failing.",
        "node_labels_rejected_total": "Labels that nfd-master refused, counted again on each pass.",
        "node_extendedresources_rejected_total": "Extended resources that it refused, counted again on each pass.",
        "node_taints_rejected_total": "Taints that nfd-master refused, counted again on each pass.",
        "nodefeaturerule_processing_duration_seconds": "Time to apply one NodeFeatureRule to one node.",
        "nodefeaturerule_processing_errors_total": "Rules that failed, counted for each node and pass.",
    }.items()
)
_NFD_BEFORE_V0_17 = tuple(
    replace(metric, name=metric.name.replace("nfd_master_", "nfd_"), help=f"{metric.help} Before NFD v0.17.")
    for metric in _NFD
)

# All of Kueue's families that its objects cannot show, so that Prometheus need not scrape Kueue itself.
_KUEUE = tuple(
    declare(name, "counter" if name.endswith("_total") else "histogram" if name.endswith("_seconds") else "gauge", help)
    for name, help in {
        "kueue_admission_attempts_total": "Cycles of Kueue's scheduler, by whether they admitted a Workload.",
        "kueue_admission_attempt_duration_seconds": "Time of one cycle of Kueue's scheduler.",
        "kueue_admission_cycle_preemption_skips": "Preemptions that the last cycle put off, as others took the room.",
        "kueue_preemption_target_recomputations_total": "Times that the scheduler chose a Workload's victims again.",
        "kueue_pending_scheduling_hashes": "Distinct shapes among a ClusterQueue's pending Workloads.",
        "kueue_local_queue_admission_fair_sharing_usage": "A LocalQueue's past usage, as fair sharing weighs it.",
        "kueue_workload_creation_latency_seconds": "Time from a job's creation to that of its Workload.",
        "kueue_pod_scheduling_gate_removal_seconds": "Time from admission until a Pod's scheduling gate is removed.",
        "kueue_build_info": "Always 1. The labels have Kueue's version.",
        "multikueue_workloads_dispatched_total": "Copies of Workloads that a manager created in worker clusters.",
    }.items()
)

PRESETS = {"kube-scheduler": _SCHEDULER, "kueue": _KUEUE, "nfd-master": (NFD_BUILD_INFO, *_NFD, *_NFD_BEFORE_V0_17)}
