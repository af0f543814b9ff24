"""Kueue's queues, quotas and Workloads, under the names and labels of Kueue v0.19.

Everything is counted from Workloads, not from the status of queues, so the numbers stay right while Kueue is down.
Gauges of pending and finished Workloads reach a ClusterQueue through its LocalQueues, and so need all three kinds.
The families for each LocalQueue are opt-in, because users create queues without limit.
"""

from dataclasses import replace

from streams.api.system import System
from streams.systems.kueue import cohorts, families, joins, local_families, transitions
from streams.systems.kueue.holding import HeldQuota, Outcome, outcome, quota_held
from streams.systems.kueue.kinds import CLUSTER_QUEUE, COHORT, LOCAL_QUEUE, WORKLOAD
from streams.systems.kueue.workloads import Workload

__all__ = ["WORKLOAD", "HeldQuota", "Outcome", "Workload", "outcome", "quota_held", "system"]


def system(*, local_queues: bool) -> System:
    """With `local_queues` the Workload kind is a variant of `WORKLOAD`, with the same `id` and facts."""
    kueue = System(
        name="kueue",
        table="admitted_workloads",
        kinds=(WORKLOAD, CLUSTER_QUEUE, LOCAL_QUEUE, COHORT),
        metrics=families.ALL,
        joins=(joins.EMPTY_BACKLOG, joins.BACKLOG, joins.USAGE, cohorts.TREE),
        forgets=families.FORGETS,
    )
    if not local_queues:
        return kueue
    workload = replace(WORKLOAD, gauges=joins.workload_rows_by_queue, counts=transitions.count_by_queue)
    local_queue = replace(LOCAL_QUEUE, counts=transitions.forget_local_queue)
    return replace(
        kueue,
        kinds=(workload, CLUSTER_QUEUE, local_queue, COHORT),
        metrics=(*kueue.metrics, *local_families.ALL),
        joins=(*kueue.joins, joins.LOCAL),
        forgets=(*kueue.forgets, local_families.FORGET),
    )
