"""Kueue's four kinds."""

from typing import Any

from streams.api.fields import stored
from streams.api.pod_fields import POD_SPEC
from streams.api.system import Kind
from streams.systems.kueue import holding, joins, queues, transitions, workload_view, workloads

_API: dict[str, Any] = {"group": queues.GROUP, "versions": ("v1beta2", "v1beta1")}
_QUEUE_STATUS = """status.{
    admittedWorkloads, conditions, fairSharing, flavorsReservation, flavorsUsage, pendingWorkloads, reservingWorkloads
}"""

WORKLOAD = Kind(
    **_API,
    name="Workload",
    plural="workloads",
    fields=stored(
        f'metadata.annotations."{workload_view.GATE_ANNOTATION}"',
        'metadata.annotations."kueue.x-k8s.io/job-owner-gvk"',
        'metadata.annotations."kueue.x-k8s.io/job-owner-name"',
        'metadata.annotations."kueue.x-k8s.io/is-group-workload"',
        'metadata.annotations."kueue.x-k8s.io/elastic-job"',
        'metadata.annotations."kueue.x-k8s.io/workload-slice-name"',
        'metadata.annotations."kueue.x-k8s.io/workload-slice-replacement-for"',
        """spec.{active, maximumExecutionTimeSeconds, preemptionGates, priority, priorityClassName, priorityClassRef,
            priorityClassSource, queueName}""",
        "spec.podSets[].{name, count, minCount, topologyRequest, template.metadata.labels}",
        f"spec.podSets[].template.spec.{POD_SPEC}",
        """status.{accumulatedPastExecutionTimeSeconds, admission, clusterName, conditions, nominatedClusterNames,
            preemptionGates, reclaimablePods, requeueState, resourceRequests, schedulingStats, unhealthyNodes}""",
        "status.accumulatedPastExexcutionTimeSeconds",  # v1beta1 spells it so.
        "status.admissionChecks[].{name, state, message, lastTransitionTime, requeueAfterSeconds, retryCount}",
        "status.admissionChecks[].podSetUpdates[].{name, labels, nodeSelector, tolerations}",
    ),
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
    fields=stored(
        """spec.{admissionChecks, admissionChecksStrategy, admissionScope, cohort, cohortName,
            concurrentAdmissionPolicy, fairSharing, flavorFungibility, namespaceSelector, preemption, queueingStrategy,
            resourceGroups, stopPolicy}""",
        _QUEUE_STATUS,
    ),
    view=queues.NodeView,
    facts=queues.ClusterQueue,
    read=queues.read_cluster_queue,
    gauges=queues.cluster_queue_rows,
    link=queues.cluster_queue_link,
    owns=queues.owned_by_cluster_queue,
)
LOCAL_QUEUE = Kind(
    **_API,
    name="LocalQueue",
    plural="localqueues",
    fields=stored(
        "spec.{clusterQueue, fairSharing, stopPolicy}",
        _QUEUE_STATUS,
        "status.{flavorUsage, flavors}",
    ),
    view=queues.LocalQueueView,
    facts=queues.LocalQueue,
    read=queues.read_local_queue,
    link=queues.local_queue_link,
    gauges=queues.local_queue_rows,
)
COHORT = Kind(
    group=queues.GROUP,
    versions=(*_API["versions"], "v1alpha1"),  # Before v0.13 a Cohort has only the last.
    name="Cohort",
    plural="cohorts",
    fields=stored("spec.{fairSharing, parent, parentName, resourceGroups}", "status.{conditions, fairSharing}"),
    view=queues.NodeView,
    facts=queues.Cohort,
    read=queues.read_cohort,
    gauges=queues.cohort_rows,
    link=queues.cohort_link,
    owns=queues.owned_by_cohort,
)
