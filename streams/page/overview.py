"""The queues and pools of one moment. A worker fills this from its series, and a store from its tables."""

from collections.abc import Iterable
from math import inf
from typing import Annotated, Literal

from msgspec import Meta, Struct

from streams.page.filters import Filter, FilterText

QueueKind = Annotated[Literal["queue", "pool"], Meta(description="Kueue's ClusterQueues, or Capsule's ResourcePools.")]


class QueuesQuestion(Struct, frozen=True):
    kind: QueueKind = "queue"
    filter: FilterText = ""
    order: Literal["waiting", "fullness", "name"] = "waiting"


class Use(Struct):
    """Amounts are in cores, bytes or devices."""

    flavor: str
    resource: str
    quota: float = 0
    reserved: float = 0

    @property
    def share(self) -> float:
        return self.reserved / self.quota if self.quota else inf if self.reserved else 0


class Queue(Struct):
    cluster: str
    name: str
    cohort: str = ""
    trouble: Annotated[str, Meta(description="Empty, or `inactive` or `exhausted`.")] = ""
    running: int = 0
    starting: Annotated[int, Meta(description="Workloads that have reserved quota, and are not yet admitted.")] = 0
    waiting: int = 0
    namespaces: Annotated[list[str], Meta(description="Those that are known to use it.")] = []
    uses: Annotated[list[Use], Meta(description="The fullest first.")] = []

    @property
    def fullness(self) -> float:
        return max((use.share for use in self.uses), default=0)


class Queues(Struct):
    """The counts are of all the rows that match, in every page."""

    running: int
    waiting: int
    full: Annotated[int, Meta(description="Those that have reserved all their quota of some resource.")]
    rows: list[Queue]
    notes: list[str] = []


class ExperimentsQuestion(Struct, frozen=True):
    filter: FilterText = ""


class ExperimentCount(Struct):
    cluster: str
    namespace: str
    statuses: dict[str, int]


class Experiments(Struct):
    rows: list[ExperimentCount]


def arranged(queues: Iterable[Queue], question: QueuesQuestion) -> Queues:
    wanted = Filter(question.filter)
    rows = [each for each in queues if not wanted or wanted.matches("", _labels(each, question.kind))]
    rows.sort(key=lambda each: (each.name, each.cluster))
    if question.order == "fullness":
        rows.sort(key=lambda each: -each.fullness)
    elif question.order == "waiting":
        rows.sort(key=lambda each: (-each.waiting, not each.trouble, -each.fullness))
    for each in rows:
        each.namespaces = sorted(set(each.namespaces))
        each.uses.sort(key=lambda use: (-use.share, use.resource, use.flavor))
    running, waiting = sum(each.running for each in rows), sum(each.waiting for each in rows)
    return Queues(running, waiting, sum(each.fullness >= 1 for each in rows), rows)


def counted(counts: Iterable[tuple[str, str, str, int]], question: ExperimentsQuestion) -> Experiments:
    """From the number of Experiments for each cluster, namespace and status."""
    wanted, rows = Filter(question.filter), dict[tuple[str, str], ExperimentCount]()
    for cluster, namespace, status, count in sorted(counts):
        if count and wanted.matches("", [("cluster", cluster), ("namespace", namespace), ("status", status)]):
            statuses = rows.setdefault((cluster, namespace), ExperimentCount(cluster, namespace, {})).statuses
            statuses[status] = statuses.get(status, 0) + count
    return Experiments(list(rows.values()))


def _labels(queue: Queue, kind: str) -> list[tuple[str, str]]:
    """Named as in the metrics, so that a selector from a dashboard finds its queue."""
    return [
        ("cluster", queue.cluster),
        ("cluster_queue" if kind == "queue" else "pool", queue.name),
        ("cohort", queue.cohort),
        *(("namespace", namespace) for namespace in queue.namespaces),
        *(pair for use in queue.uses for pair in (("flavor", use.flavor), ("resource", use.resource))),
    ]
