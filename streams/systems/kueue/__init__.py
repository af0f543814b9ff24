"""Kueue's queues, quotas and Workloads, under the names and labels of Kueue v0.19.

Everything is counted from Workloads, not from the status of queues, so the numbers stay right while Kueue is down.
Gauges of pending and finished Workloads reach a ClusterQueue through its LocalQueues, and so need all three kinds.
The families for each LocalQueue are opt-in, because users create queues without limit.
"""

from collections.abc import Sequence
from dataclasses import replace

from streams.api.system import System
from streams.systems.kueue import cohorts, families, joins, local_families, transitions
from streams.systems.kueue.chosen_labels import with_labels
from streams.systems.kueue.holding import HeldQuota, Outcome, outcome, quota_held
from streams.systems.kueue.joins import blind_spots
from streams.systems.kueue.kinds import CLUSTER_QUEUE, COHORT, LOCAL_QUEUE, WORKLOAD
from streams.systems.kueue.workloads import Workload
from streams.systems.namespaces import namespace_kind

__all__ = ["WORKLOAD", "HeldQuota", "Outcome", "Workload", "blind_spots", "outcome", "quota_held", "system"]

_NAMESPACE = namespace_kind(requires=WORKLOAD)


def system(*, local_queues: bool, labels: Sequence[str] = ()) -> System:
    plain = _system(local_queues)
    return with_labels(plain, labels) if labels else plain


def _system(local_queues: bool) -> System:
    """With `local_queues` the Workload kind is a variant of `WORKLOAD`, with the same `id` and facts."""
    kueue = System(
        name="kueue",
        table="admitted_workloads",
        kinds=(WORKLOAD, CLUSTER_QUEUE, LOCAL_QUEUE, COHORT, _NAMESPACE),
        metrics=families.ALL,
        joins=(joins.EMPTY_BACKLOG, joins.BACKLOG, joins.USAGE, cohorts.TREE),
        owners=families.OWNERS,
        routes=(families.TO_COHORTS, families.TO_PREEMPTOR),
    )
    if not local_queues:
        return kueue
    workload = replace(WORKLOAD, gauges=joins.workload_rows_by_queue, counts=transitions.count_by_queue)
    local_queue = replace(LOCAL_QUEUE, owns=lambda queue: [(local_families.BY_QUEUE, queue.key)])
    return replace(
        kueue,
        kinds=(workload, CLUSTER_QUEUE, local_queue, COHORT, _NAMESPACE),
        metrics=(*kueue.metrics, *local_families.ALL),
        joins=(*kueue.joins, joins.LOCAL),
        owners=(*kueue.owners, local_families.BY_QUEUE),
    )
