"""A system that would give wrong numbers fails clearly, and one that raises loses only the object at hand."""

from types import SimpleNamespace

import pytest
from msgspec import field

from streams.api.metrics import Counter, Gauge, Histogram, Join, Owner, RuleError, Tally
from streams.api.system import Facts, Kind, System
from streams.api.views import View
from streams.sequence import codec, records
from tests.support.configs import widget
from tests.support.folding import START, added, deleted, fold, modified
from tests.support.katib import RUNNING, experiment

LIVE = Gauge("live", "", ("phase",))
CHANGES = Counter("changes_total", "", ("phase",))
WAITS = Histogram("waits", "", buckets=(1,))
PHASES = Tally("phase -> None")


class Status(View):
    phase: str = ""


class WidgetView(View):
    status: Status = field(default_factory=Status)


class Widget(Facts, frozen=True):
    phase: str


def rules(joins=(), **functions):
    usual = {
        "read": lambda view, context: Widget(view.status.phase),
        "gauges": lambda facts: [(LIVE, (facts.phase,), 1)],
        "counts": lambda before, after, context: [(CHANGES, (after.phase if after else "gone",), 1)],
    }
    kind = Kind(
        group="example.com",
        name="Widget",
        plural="widgets",
        versions=("v1",),
        fields=("status",),
        view=WidgetView,
        facts=Widget,
        **usual | functions,
    )
    system = System(name="widgets", table="widgets", kinds=(kind,), metrics=(LIVE, CHANGES, WAITS), joins=joins)
    return SimpleNamespace(systems={"widgets": system})


def giving(*rows):
    return lambda *_: rows


def in_phase(phase, name="a"):
    return widget(name, status={"phase": phase})


@pytest.mark.parametrize(
    ("functions", "message"),
    [
        ({"gauges": giving((LIVE, ("Failed", "extra"), 1))}, r"live must be a tuple of 1 strings \(phase\)"),
        ({"gauges": giving((LIVE, (), 1))}, "live must be a tuple of 1"),
        ({"gauges": giving((LIVE, "Failed", 1))}, "not 'Failed'"),
        ({"counts": giving((CHANGES, "F", 1))}, "not 'F'"),
        ({"counts": giving((CHANGES, (None,), 1))}, r"not \(None,\)"),
        ({"counts": giving((CHANGES, ["Failed"], 1))}, r"not \(metric, tuple of labels, integer\)"),
        ({"counts": giving((LIVE, ("Failed",), 1))}, "Kind.counts gave a row of live, a Gauge: .* in Kind.gauges"),
        ({"gauges": giving((CHANGES, ("Failed",), 1))}, "a Counter: that belongs in Kind.counts"),
        ({"holdings": giving((WAITS, (), 1))}, "a Histogram: that belongs in Kind.counts"),
        ({"counts": giving((CHANGES, ("Failed",), 0.5))}, "'changes_total', .*0.5.*integer"),
        ({"counts": giving((WAITS, (), 0.5))}, "'waits', .*0.5.*integer.*a `scale`"),
        ({"gauges": giving((LIVE, ("Failed",), 0.5))}, "'live', .*0.5.*integer"),
        ({"gauges": giving((LIVE, 1))}, r"gave \('live', 1\)"),
        ({"counts": giving((Counter("stray_total", ""), (), 1))}, "stray_total has rows, but is not in the `metrics`"),
        ({"read": lambda view, context: view}, "gave a WidgetView, not its `facts`"),
        ({"owns": giving((Owner("team", (), ()), ()))}, "owns a team, which is not in the `owners`"),
    ],
)
def test_a_row_that_would_give_a_wrong_number_is_refused(functions, message):
    with pytest.raises(RuleError, match=message):
        fold(added(in_phase("Failed")), rules=rules(**functions))


def test_a_declaration_with_a_string_for_its_labels_is_refused():
    with pytest.raises(RuleError, match=r"write \('phase',\)"):
        Gauge("live", "", "phase")


def unless_poisoned(function, phase_of):
    def guarded(*arguments):
        if phase_of(*arguments) == "Poison":
            raise ZeroDivisionError
        return function(*arguments)

    return guarded


SET_ASIDE = 'kubefold_set_aside_records_total{kind="Widget",system="widgets"}'
POISONED = added(in_phase("New")), added(in_phase("New", "b")), modified(in_phase("Poison"))


@pytest.mark.parametrize(
    "functions",
    [
        {"read": unless_poisoned(lambda view, _: Widget(view.status.phase), lambda view, _: view.status.phase)},
        {"holdings": unless_poisoned(giving(), lambda facts: facts.phase)},
    ],
)
def test_a_version_that_cannot_be_read_is_set_aside_and_the_next_is_a_baseline(functions):
    made = {'changes_total{phase="New"}': 2, SET_ASIDE: 1}
    assert fold(*POISONED, rules=rules(**functions)) == made | {'live{phase="New"}': 1}
    later = modified(in_phase("Good")), modified(in_phase("Better")), deleted(in_phase("New", "b"))
    assert fold(*POISONED, *later, rules=rules(**functions)) == made | {
        'live{phase="Better"}': 1,
        'changes_total{phase="Better"}': 1,
        'changes_total{phase="gone"}': 1,
    }


def test_a_change_that_cannot_be_counted_is_set_aside():
    counts = unless_poisoned(giving(), lambda before, after, context: after.phase)
    assert fold(*POISONED, rules=rules(counts=counts)) == {
        'live{phase="New"}': 1,
        'live{phase="Poison"}': 1,
        SET_ASIDE: 1,
    }


def test_gauges_that_raise_are_flagged_for_as_long_as_they_do():
    gauges = unless_poisoned(lambda facts: [(LIVE, (facts.phase,), 1)], lambda facts: facts.phase)
    failing = rules(gauges=gauges, counts=giving())
    flag = 'kubefold_failing_objects{kind="Widget",system="widgets"}'
    assert fold(*POISONED, rules=failing) == {'live{phase="New"}': 1, flag: 1}
    assert fold(*POISONED, modified(in_phase("New")), rules=failing) == {'live{phase="New"}': 2}


def test_a_join_that_raises_is_flagged():
    join = Join(PHASES, unless_poisoned(lambda phase, read: [(LIVE, (phase,), 1)], lambda phase, read: phase))
    failing = rules([join], gauges=lambda facts: [(PHASES, (facts.phase, None), 1)], counts=giving())
    flag = 'kubefold_failing_objects{kind="",system="widgets"}'
    assert fold(*POISONED, rules=failing) == {'live{phase="New"}': 1, flag: 1}


def test_a_damaged_snapshot_loses_only_its_damaged_parts():
    header = {"v": 1, "cluster": "", "system": "katib", "time": START}
    body = codec.encode_object(experiment("a", *RUNNING))
    metric = Counter("katib_experiment_created_total", "", ("namespace",)).declaration()
    log = [
        records.Snapshot(**header),
        records.Restored(**header, kind="kubeflow.org/Experiment", name="ml/a", object=body, memo=[1]),
        records.Accumulated(**header, metric=metric, series=[(("ml",), ["1", "2"])]),
        records.Accumulated(**header, metric=metric, series=[(("web",), ["7"])]),
    ]
    assert fold(*log, *[records.Heartbeat(**header | {"time": START + 1})] * 4) == {
        'katib_experiments_current{namespace="ml",status="Running"}': 1,
        'katib_experiment_created_total{namespace="web"}': 7,
        'kubefold_set_aside_records_total{kind="Experiment",system="katib"}': 1,
        'kubefold_set_aside_records_total{kind="",system="katib"}': 1,
    }
