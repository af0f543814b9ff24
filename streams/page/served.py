"""Answers that are read from a worker's series."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Annotated, NamedTuple

from msgspec import Meta, Struct

from streams.api.metrics import Metric
from streams.engine import health
from streams.engine.stores import Distribution
from streams.exposition.lines import number
from streams.exposition.series import Family, Series
from streams.exposition.tables import Export, Table, families
from streams.page.filters import Filter, FilterText
from streams.page.overview import (
    Experiments,
    ExperimentsQuestion,
    Queue,
    Queues,
    QueuesQuestion,
    Use,
    arranged,
    counted,
)
from streams.page.protocol import MAX_PAGE_ROWS, Refusal
from streams.systems import katib
from streams.systems.capsule import claims, pools
from streams.systems.kueue import families as kueue

_OF_QUEUES = (kueue.NOMINAL_QUOTA, kueue.RESERVATION, kueue.RESERVING, kueue.RUNNING, kueue.PENDING, kueue.STATUS)
_OF_POOLS = (pools.LIMIT, pools.USAGE, pools.EXHAUSTION, claims.CONDITION, claims.POOL)


class FamiliesQuestion(Struct, frozen=True):
    filter: FilterText = ""


class FamilyRow(Struct):
    name: str
    type: str
    help: str
    series: Annotated[int, Meta(description="Those that match. Each bucket of a histogram is one.")]


class Families(Struct):
    rows: list[FamilyRow]


class SeriesQuestion(Struct, frozen=True):
    name: str
    filter: FilterText = ""


class SeriesRow(Struct):
    labels: dict[str, str]
    value: Annotated[str, Meta(description="As /metrics writes it, which may be +Inf. Of a histogram, the sum.")]
    count: Annotated[int | None, Meta(description="A histogram's observations.")] = None


class FamilySeries(Struct):
    type: str
    help: str
    matching: Annotated[int, Meta(description=f"Only the first {MAX_PAGE_ROWS} of them are in the pages.")]
    rows: list[SeriesRow]


class Copy(NamedTuple):
    name: str  # with its prefix
    family: Family
    size: int
    series: Iterator[Series]


class Served:
    """What /metrics serves now. Another thread may read it, each family once, while the tables change."""

    def __init__(self, tables: list[Table], export: Export) -> None:
        self.families = {
            family.name: Copy(
                export.name(family),
                family,
                sum(map(len, sections)),
                chain(*[section.series() for section in sections]),
            )
            for family, sections in families(tables, export)
        }
        self._export = export
        self.withheld = [labels["family"] for labels, _ in self.values(health.WITHHELD)]

    def hidden(self, metrics: Iterable[Metric]) -> list[str]:
        """Those that a metric list or the series limit keeps from /metrics."""
        named = {self._export.name(family): family for family in map(_family, metrics)}
        return [name for name, family in named.items() if name in self.withheld or not self._export.admits(family)]

    def values(self, metric: Metric) -> Iterator[tuple[dict[str, str], float]]:
        for labels, value, _ in self.families[metric.name].series if metric.name in self.families else ():
            if not isinstance(value, Distribution):
                yield {"cluster": ""} | labels, value


def _family(metric: Metric) -> Family:
    return Family(metric.name, metric.type, metric.help, metric.upstream)


def index(served: Served, question: FamiliesQuestion) -> Families:
    wanted, rows = Filter(question.filter), []
    for copy in served.families.values():
        if count := sum(_lines(value) for _, value, _ in _matching(copy, wanted)) if wanted else copy.size:
            rows.append(FamilyRow(copy.name, copy.family.type, copy.family.help, count))
    return Families(rows)


def _lines(value: object) -> int:
    return len(value.counts) + 2 if isinstance(value, Distribution) else 1


def series(served: Served, question: SeriesQuestion) -> FamilySeries:
    copy = next((each for each in served.families.values() if each.name == question.name), None)
    if not copy:
        raise Refusal(404, f"/metrics has no family {question.name!r} now")
    answer = FamilySeries(copy.family.type, copy.family.help, 0, [])
    for labels, value, _ in _matching(copy, Filter(question.filter)):
        answer.matching += 1
        if answer.matching <= MAX_PAGE_ROWS:
            total, count = (value.sum, sum(value.counts)) if isinstance(value, Distribution) else (value, None)
            answer.rows.append(SeriesRow(labels, number(total), count))
    return answer


def _matching(copy: Copy, wanted: Filter) -> Iterable[Series]:
    if not wanted.admits(copy.name):
        return ()
    return (each for each in copy.series if not wanted or wanted.matches(copy.name, each.labels.items()))


def experiments(served: Served, question: ExperimentsQuestion) -> Experiments:
    counts = served.values(katib.EXPERIMENTS)
    return counted(((each["cluster"], each["namespace"], each["status"], int(n)) for each, n in counts), question)


def queues(served: Served, question: QueuesQuestion) -> Queues:
    read, needs = (_pools, _OF_POOLS) if question.kind == "pool" else (_queues, _OF_QUEUES)
    if hidden := served.hidden(needs):  # A 0 in place of a hidden number would be wrong.
        return Queues(0, 0, 0, [], [f"{question.kind}s are not shown, because /metrics leaves out {', '.join(hidden)}"])
    return arranged(read(served), question)


class _Found(dict[tuple[str, str], Queue]):
    def __init__(self, label: str) -> None:
        self._label = label

    def of(self, labels: dict[str, str]) -> Queue:
        key = labels["cluster"], labels[self._label]
        return self.get(key) or self.setdefault(key, Queue(*key))

    def add_uses(self, served: Served, quota: Metric, reserved: Metric) -> None:
        quotas = {tuple(sorted(labels.items())): value for labels, value in served.values(quota)}
        for labels, value in served.values(reserved):
            if (limit := quotas.get(tuple(sorted(labels.items())))) is not None:
                self.of(labels).uses.append(Use(labels.get("flavor", ""), labels["resource"], limit, value))
                self.of(labels).cohort = labels.get("cohort", "")


def _queues(served: Served) -> Iterable[Queue]:
    found = _Found("cluster_queue")
    found.add_uses(served, kueue.NOMINAL_QUOTA, kueue.RESERVATION)
    for labels, value in served.values(kueue.RESERVING):
        found.of(labels).starting = int(value)
    for labels, value in served.values(kueue.RUNNING):
        queue = found.of(labels)
        queue.running, queue.starting = int(value), max(queue.starting - int(value), 0)
    for labels, value in served.values(kueue.PENDING):
        found.of(labels).waiting += int(value)
    for labels, value in served.values(kueue.STATUS):
        if value and labels["status"] != "active":
            found.of(labels).trouble = "inactive"
    return [queue for queue in found.values() if queue.name]


def _pools(served: Served) -> Iterable[Queue]:
    found = _Found("pool")
    found.add_uses(served, pools.LIMIT, pools.USAGE)
    for labels, _ in served.values(pools.NAMESPACE_USAGE):
        found.of(labels).namespaces.append(labels["target_namespace"])
    waiting = {
        (labels["cluster"], labels["target_namespace"], labels["name"])
        for labels, value in served.values(claims.CONDITION)
        if value and labels["condition"] == "Exhausted"
    }
    for labels, _ in served.values(claims.POOL):
        if (labels["cluster"], labels["target_namespace"], labels["name"]) in waiting:
            found.of(labels).waiting += 1
            found.of(labels).namespaces.append(labels["target_namespace"])
    for labels, _ in served.values(pools.EXHAUSTION):
        found.of(labels).trouble = "exhausted"
    return found.values()
