"""Kueue's four kinds."""

from typing import Any

from streams.api.redaction import redacting
from streams.api.system import Kind
from streams.systems.kueue import holding, joins, queues, transitions, workload_view, workloads

_API: dict[str, Any] = {"group": queues.GROUP, "versions": ("v1beta2", "v1beta1")}

WORKLOAD = Kind(
    **_API,
    name="Workload",
    plural="workloads",
    store=redacting([workload_view.GATE_ANNOTATION]),
    view=workload_view.WorkloadView,
    facts=workloads.Workload,
    read=workloads.read,
    gauges=joins.workload_rows,
    holdings=holding.holdings,
    counts=transitions.count,
)
CLUSTER_QUEUE = Kind(
    **_API,
    name="ClusterQueue",
    plural="clusterqueues",
    store=redacting(),
    view=queues.NodeView,
    facts=queues.ClusterQueue,
    read=queues.read_cluster_queue,
    gauges=queues.cluster_queue_rows,
    holdings=queues.cluster_queue_place,
    owns=queues.owned_by_cluster_queue,
)
LOCAL_QUEUE = Kind(
    **_API,
    name="LocalQueue",
    plural="localqueues",
    store=redacting(),
    view=queues.LocalQueueView,
    facts=queues.LocalQueue,
    read=queues.read_local_queue,
    holdings=queues.local_queue_place,
)
COHORT = Kind(
    group=queues.GROUP,
    versions=(*_API["versions"], "v1alpha1"),  # Before v0.13 a Cohort has only the last.
    name="Cohort",
    plural="cohorts",
    store=redacting(),
    view=queues.NodeView,
    facts=queues.Cohort,
    read=queues.read_cohort,
    gauges=queues.cohort_rows,
    holdings=queues.cohort_place,
    owns=queues.owned_by_cohort,
)
