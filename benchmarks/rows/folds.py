"""The folds alone, in this process: from encoded records to series."""

import gc
from time import process_time

from msgspec import field

from benchmarks.equality import require_equal
from benchmarks.logs import SMALL, Log, in_full_swing, kueue_in_full_swing
from benchmarks.report import Result
from streams.api.metrics import Counter, Gauge
from streams.api.system import Facts, Kind, System
from streams.api.views import View
from streams.exposition.tables import Export, render, table_of
from streams.fold.state import State
from streams.local.simulation import NFD, Capsule, Katib, Kueue, Pods
from streams.rules import Rules
from streams.sequence import codec
from tests.support.configs import config_text, rules_of
from tests.support.folding import series

_ACTIVITIES = {
    "kueue": Kueue(SMALL.cluster_queues, SMALL.workloads),
    "katib": Katib(experiments=300, namespaces=30),
    "capsule": Capsule(tenants=100),
    "nfd": NFD(nodes=500),
    "scheduler": Pods(pods=2000),
}


def systems(rig):
    """Each system's fold: CPU per record, with no Kafka"""
    for name, activity in _ACTIVITIES.items():
        system = Rules().systems[name]
        log = Log.watched(in_full_swing(activity, rig.seed), system, 10_000)
        size = sum(map(len, log.backlog)) / len(log.backlog)
        yield Result(f"{name}, records of {size:,.0f} bytes", min(_fold(system, log)[0] for _ in range(3)), "µs")


def _fold(system, log):
    state = State({system.name: system})
    state.fold(map(codec.decode, log.listed))
    gc.collect()
    gc.freeze()  # The harness's own objects are no part of the fold.
    began = process_time()
    # A worker looks at the gauges from time to time, and only then are they worked out.
    for start in range(0, len(log.backlog), 1000):
        state.fold(map(codec.decode, log.backlog[start : start + 1000]))
        for change in state.changes():
            list(change.series)
    micros = 1e6 * (process_time() - began) / len(log.backlog)
    gc.unfreeze()
    return micros, series(b"".join(render([table_of(state)], Export())).decode(), "bench_")


_LABELS = "labelsFromPath: {namespace: [metadata, namespace], queue: [spec, queueName]}"
_IS_ADMITTED = '{path: [status, conditions, "[type=Admitted]", status], in: ["True"]}'
_CONFIGURED = {
    "Count": f"{{name: bench_admitted, help: h, {_LABELS}, when: [{_IS_ADMITTED}], each: {{type: Count}}}}",
    "Transitions": f"{{name: bench_admitted_total, help: h, {_LABELS}, "
    f"each: {{type: Transitions, transitions: {{when: [{_IS_ADMITTED}]}}}}}}",
}
_ADMITTED = Gauge("bench_admitted", "h", ("namespace", "queue"))
_ADMISSIONS = Counter("bench_admitted_total", "h", ("namespace", "queue"))


class _Metadata(View):
    namespace: str = ""


class _Spec(View):
    queue_name: str = ""


class _Condition(View):
    type: str = ""
    status: str = ""


class _Status(View):
    conditions: tuple[_Condition, ...] = ()


class _WorkloadView(View):
    metadata: _Metadata = field(default_factory=_Metadata)
    spec: _Spec = field(default_factory=_Spec)
    status: _Status = field(default_factory=_Status)


class _Workload(Facts, frozen=True):
    labels: tuple[str, str]
    admitted: bool


def _read(view, context):
    admitted = False
    for condition in view.status.conditions:
        if condition.type == "Admitted":
            admitted = condition.status == "True"
    return _Workload((view.metadata.namespace, view.spec.queue_name), admitted)


def _admitted(workload):
    return [(_ADMITTED, workload.labels, 1)] if workload.admitted else ()


def _admissions(before, after, context):
    return [(_ADMISSIONS, after.labels, 1)] if after and after.admitted and not (before and before.admitted) else ()


_BUILT_IN = {"Count": {"gauges": _admitted}, "Transitions": {"counts": _admissions}}


def configured(rig):
    """A configured metric against the same as a built-in fold: CPU per record"""
    workload = {"group": "kueue.x-k8s.io", "name": "Workload", "plural": "workloads", "versions": ("v1beta2",)}
    for name, metric in _CONFIGURED.items():
        config = config_text(metric, kind="{group: kueue.x-k8s.io, version: v1beta2, kind: Workload}")
        custom = rules_of(config).systems["custom"]
        kind = Kind(
            **workload,
            per_version=True,
            fields=("*",),
            view=_WorkloadView,
            facts=_Workload,
            read=_read,
            **_BUILT_IN[name],
        )
        built_in = System(name="custom", table="", kinds=[kind], metrics=[_ADMITTED, _ADMISSIONS])
        log = Log.watched(kueue_in_full_swing(SMALL, rig.seed), custom, SMALL.events)
        rounds = [(_fold(custom, log), _fold(built_in, log)) for _ in range(5)]
        (ours, found), (theirs, expected) = (min(each, key=lambda run: run[0]) for each in zip(*rounds, strict=True))
        require_equal("the configured metric", found, expected)
        yield Result(name, ours, "µs", "built-in", theirs, 1.5)


_PRIORITY = "{{name: bench_priority, help: h, {}, each: {{type: Sum, sum: {{valueFrom: {}}}}}}}"
_PODS = "{{name: bench_pods, help: h, {}, each: {{type: Sum, sum: {{path: [spec, podSets], valueFrom: {}}}}}}}"
_EXISTS = """{cel: "object.?status.?conditions.orValue([]).exists(c, c.type == 'Admitted' && c.status == 'True')"}"""
_WITH_PATH_AND_EXPRESSION = {
    "A value": [_PRIORITY.format(_LABELS, each) for each in ("[spec, priority]", "{cel: object.spec.priority}")],
    "A product for each element": [_PODS.format(_LABELS, each) for each in ("[count]", "{cel: element.count * 1}")],
    "A label": [
        _CONFIGURED["Count"].replace("[spec, queueName]", each)
        for each in ("[spec, queueName]", "{cel: object.spec.queueName}")
    ],
    "A search of the conditions": [_CONFIGURED["Count"], _CONFIGURED["Count"].replace(_IS_ADMITTED, _EXISTS)],
}


def expressions(rig):
    """A metric with one expression against the same with a path: CPU per record"""
    for name, metrics in _WITH_PATH_AND_EXPRESSION.items():
        kind = "{group: kueue.x-k8s.io, version: v1beta2, kind: Workload}"
        both = [rules_of(config_text(metric, kind=kind)).systems["custom"] for metric in metrics]
        logs = [Log.watched(kueue_in_full_swing(SMALL, rig.seed), system, SMALL.events) for system in both]
        rounds = [list(map(_fold, both, logs)) for _ in range(5)]
        (theirs, expected), (ours, found) = (min(each, key=lambda run: run[0]) for each in zip(*rounds, strict=True))
        require_equal("the expression", found, expected)
        yield Result(name, ours, "µs", "path", theirs, 2)
