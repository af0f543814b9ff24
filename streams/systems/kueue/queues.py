"""ClusterQueues, LocalQueues and Cohorts: their facts, their own series, and the tallies by which joins find them."""

from collections.abc import Iterator
from functools import lru_cache
from math import inf, nan
from typing import Any

from msgspec import field

from streams.api.metrics import Link, Owner, Read, Row, Tally
from streams.api.quantity import Quantity
from streams.api.system import Context, Facts
from streams.api.views import Condition, HashableView, Metadata, View, seconds
from streams.systems.kueue import families
from streams.systems.kueue.amounts import UNLIMITED, milli, reading

GROUP = "kueue.x-k8s.io"

Quotas = tuple[tuple[str, str, int, int | None, int | None], ...]
"""Flavor, resource, nominal quota, borrowing limit and lending limit."""
Busy = tuple[bool, bool]
"""Whether a queue's own status says that Workloads wait in it, and that some hold quota."""

LOCAL_QUEUES = Tally("(namespace, name) -> LocalQueue")
PARENT = Tally("cohort -> its parent")
COHORTS = Tally("cohort -> how many objects define or name it")
QUEUE_POLICY = Tally("ClusterQueue -> (is active, is StrictFIFO)")
QUEUE_BUSY = Tally("ClusterQueue -> Busy")
QUEUE_QUOTAS = Tally("ClusterQueue -> (cohort, quotas)")
COHORT_QUOTAS = Tally("cohort -> its own quotas")
CHILD_QUEUES = Tally("cohort -> (ClusterQueue, quotas)")
CHILD_COHORTS = Tally("cohort -> cohort")


def only(read: Read, tally: Tally, group: object) -> Any:
    """The member of a group that has at most one."""
    for member in read(tally, group):
        return member
    return None


class ResourceQuota(HashableView, frozen=True):
    name: str = ""
    nominal_quota: Quantity | None = None
    borrowing_limit: Quantity | None = None
    lending_limit: Quantity | None = None


class FlavorQuotas(HashableView, frozen=True):
    name: str = ""
    resources: tuple[ResourceQuota, ...] = ()


class ResourceGroup(HashableView, frozen=True):
    flavors: tuple[FlavorQuotas, ...] = ()


class NodeSpec(View):
    cohort_name: str = ""
    cohort: str = ""  # v1beta1
    parent_name: str = ""
    parent: str = ""  # v1alpha1
    queueing_strategy: str = ""
    resource_groups: tuple[ResourceGroup, ...] = ()


class FairSharing(View):
    weighted_share: int | None = None


class QueueStatus(View):
    conditions: tuple[Condition, ...] = ()
    fair_sharing: FairSharing = field(default_factory=FairSharing)
    pending_workloads: int = 0
    reserving_workloads: int = 0


class NodeView(View):
    """A ClusterQueue or a Cohort."""

    metadata: Metadata = field(default_factory=Metadata)
    spec: NodeSpec = field(default_factory=NodeSpec)
    status: QueueStatus = field(default_factory=QueueStatus)


class LocalQueueSpec(View):
    cluster_queue: str = ""
    stop_policy: str = ""


class LocalQueueView(View):
    metadata: Metadata = field(default_factory=Metadata)
    spec: LocalQueueSpec = field(default_factory=LocalQueueSpec)
    status: QueueStatus = field(default_factory=QueueStatus)


class Cohort(Facts, frozen=True):
    name: str
    created_at: int
    parent: str
    quotas: Quotas
    weighted_share: int | None


class ClusterQueue(Cohort, frozen=True):
    status: str
    strict: bool
    busy: Busy


class LocalQueue(Facts, frozen=True):
    key: tuple[str, str]
    cluster_queue: str
    stopped: bool
    active: str
    busy: Busy


def read_cohort(view: NodeView, context: Context) -> Cohort:
    share, parent = view.status.fair_sharing.weighted_share, view.spec.parent_name or view.spec.parent
    return Cohort(view.metadata.name, _created_at(view), parent, _quotas(view.spec.resource_groups), share)


def _created_at(view: NodeView) -> int:
    return seconds(view.metadata.creation_timestamp) * 1000 if view.metadata.creation_timestamp else 0


def read_cluster_queue(view: NodeView, context: Context) -> ClusterQueue:
    metadata, spec = view.metadata, view.spec
    status = "terminating" if metadata.deletion_timestamp else "active" if _active(view.status) == "True" else "pending"
    share, strict = view.status.fair_sharing.weighted_share, spec.queueing_strategy == "StrictFIFO"
    cohort, quotas = spec.cohort_name or spec.cohort, _quotas(spec.resource_groups)
    return ClusterQueue(metadata.name, _created_at(view), cohort, quotas, share, status, strict, _busy(view.status))


def read_local_queue(view: LocalQueueView, context: Context) -> LocalQueue:
    key, stopped = (view.metadata.namespace, view.metadata.name), view.spec.stop_policy in ("Hold", "HoldAndDrain")
    return LocalQueue(key, view.spec.cluster_queue, stopped, _active(view.status), _busy(view.status))


def _busy(status: QueueStatus) -> Busy:
    return status.pending_workloads > 0, status.reserving_workloads > 0


def _active(status: QueueStatus) -> str:
    for condition in status.conditions:
        if condition.type == "Active":
            return condition.status
    return ""


@lru_cache(maxsize=4096)  # A queue's status changes with every Workload, and its quotas seldom.
def _quotas(groups: tuple[ResourceGroup, ...]) -> Quotas:
    quotas = {
        (flavor.name, each.name): (
            milli(each.name, each.nominal_quota) if each.nominal_quota else 0,
            milli(each.name, each.borrowing_limit) if each.borrowing_limit else None,
            milli(each.name, each.lending_limit) if each.lending_limit else None,
        )
        for group in groups
        for flavor in group.flavors
        for each in flavor.resources
    }
    return tuple([(*key, *limits) for key, limits in quotas.items()])


def local_queue_link(queue: LocalQueue) -> Link:
    return families.TO_PREEMPTOR, "/".join(queue.key), queue.cluster_queue, 0


def cluster_queue_link(queue: ClusterQueue) -> Link:
    return families.TO_COHORTS, f"/{queue.name}", queue.parent, 0


def cohort_link(cohort: Cohort) -> Link:
    """Queues can name a cohort long before an object gives it a parent."""
    return families.TO_COHORTS, cohort.name, cohort.parent, cohort.created_at


def local_queue_rows(queue: LocalQueue) -> list[Row]:
    return [(LOCAL_QUEUES, (queue.key, queue), 1)]


def _names_parent(node: Cohort) -> list[Row]:
    """A cohort exists as soon as something names it."""
    return [(COHORTS, (node.parent, None), 1)] if node.parent else []


def owned_by_cluster_queue(queue: ClusterQueue) -> list[tuple[Owner, tuple[str]]]:
    cohort = [(families.BY_COHORT, (queue.parent,))] if queue.parent else []
    return [(families.BY_QUEUE, (queue.name,)), (families.BY_PREEMPTOR, (queue.name,)), *cohort]


def owned_by_cohort(cohort: Cohort) -> list[tuple[Owner, tuple[str]]]:
    """A cohort ends with the last object that defines or names it."""
    return [(families.BY_COHORT, (name,)) for name in (cohort.name, cohort.parent) if name]


def cluster_queue_rows(queue: ClusterQueue) -> Iterator[Row]:
    name, cohort = queue.name, queue.parent
    yield from _names_parent(queue)
    yield QUEUE_POLICY, (name, (queue.status == "active", queue.strict)), 1
    yield QUEUE_BUSY, (name, queue.busy), 1
    yield QUEUE_QUOTAS, (name, (cohort, queue.quotas)), 1
    yield (CHILD_QUEUES, (cohort, (name, queue.quotas)), 1) if cohort else (families.INFO, (name, "", ""), 1)
    for status in "pending", "active", "terminating":
        yield families.STATUS, (name, status), int(status == queue.status)
    for flavor, resource, nominal, borrowing, lending in queue.quotas:
        labels = cohort, name, flavor, resource
        yield families.NOMINAL_QUOTA, labels, reading(resource, nominal)
        yield families.BORROWING_LIMIT, labels, reading(resource, borrowing)
        yield families.LENDING_LIMIT, labels, reading(resource, lending)
    if (share := queue.weighted_share) is not None:
        yield families.WEIGHTED_SHARE, (name, cohort), share if share < UNLIMITED else nan


def cohort_rows(cohort: Cohort) -> Iterator[Row]:
    yield COHORTS, (cohort.name, None), 1
    yield COHORT_QUOTAS, (cohort.name, cohort.quotas), 1
    yield from _names_parent(cohort)
    if cohort.parent:
        yield PARENT, (cohort.name, cohort.parent), 1
        yield CHILD_COHORTS, (cohort.parent, cohort.name), 1
    if (share := cohort.weighted_share) is not None:
        yield families.COHORT_WEIGHTED_SHARE, (cohort.name,), share if share < UNLIMITED else inf
