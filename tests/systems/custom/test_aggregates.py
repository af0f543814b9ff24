"""Count, Sum, Integral and Transitions."""

import pytest

from tests.support.configs import widget, widget_rules
from tests.support.folding import added, deleted, fold, modified, seen

BY_PHASE = "labelsFromPath: {phase: [status, phase]}"
INVALID = 'kubefold_invalid_objects_total{kind="Widget",system="custom"}'


def phased(phase, name="a", **fields):
    return widget(name, status={"phase": phase}, **fields)


def test_count_follows_objects_and_takes_an_empty_label_for_none():
    rules = widget_rules(f"{{name: n, {BY_PHASE}, each: {{type: Count}}}}")
    events = [added(phased("New", name)) for name in "abc"] + [added(phased("", "d")), added(widget("e"))]
    assert fold(*events, rules=rules) == {'n{phase="New"}': 3, "n": 2}
    events += [modified(phased("Old", "a")), deleted(phased("New", "b")), deleted(phased("New", "c"))]
    assert fold(*events, rules=rules) == {'n{phase="Old"}': 1, "n": 2}


@pytest.mark.parametrize(
    ("tests", "passing"),
    [
        ("in: [x, 3]", {"text", "number"}),
        ("in: [true]", {"boolean", "condition"}),
        ("in: ['False']", set()),
        ("notIn: [x, true]", {"number", "unknown", "absent"}),
        ("notIn: [x, true], exists: true", {"number", "unknown"}),
        ("exists: false", {"absent"}),
        ("", {"text", "number", "boolean", "condition", "unknown"}),
    ],
)
def test_when(tests, passing):
    values = {"text": "x", "number": 3, "boolean": True, "condition": "True", "unknown": "Unknown", "absent": None}
    when = f"when: [{{path: [spec, v], {tests}}}]"
    rules = widget_rules(f"{{name: n, labelsFromPath: {{w: [metadata, name]}}, {when}, each: {{type: Count}}}}")
    events = [added(widget(name, spec={"v": value})) for name, value in values.items()]
    assert fold(*events, rules=rules) == {f'n{{w="{name}"}}': 1 for name in passing}


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ("path: [spec, size]", {"s": 0.3}),
        ("valueFrom: [spec, size]", {"s": 0.3}),
        ("path: [spec, limits], labelFromKey: of", {'s{of="cpu"}': 1.5, 's{of="memory"}': 3 * 2**40}),
        ("path: [spec, limits], valueFrom: [cpu]", {"s": 1.5}),
        ("path: [spec, sets], valueFrom: [size], labelsFromPath: {set: [name]}", {'s{set="x"}': 6, 's{set="y"}': 0}),
        ("path: [spec, sets, '*', parts], valueFrom: [size], when: [{path: [spare], exists: false}]", {"s": 15}),
        ("path: [spec, nothing]", {}),
    ],
)
def test_sum_is_exact(settings, expected):
    parts = [{"size": 5}, {"size": 70, "spare": True}]
    sets = [{"name": "x", "size": 2, "parts": parts}, {"name": "y", "size": 0}, {"name": "z"}]
    spec = {"size": 0.1, "limits": {"cpu": "500m", "memory": "1Ti"}, "sets": sets}
    rules = widget_rules(f"{{name: s, each: {{type: Sum, sum: {{{settings}}}}}}}")
    assert fold(*[added(widget(name, spec=spec)) for name in "abc"], rules=rules) == expected


def test_a_wildcard_kind_is_a_label():
    rules = widget_rules("{name: n, each: {type: Count}}", kind="{group: example.com, version: v1, kind: '*'}")
    assert fold(added(widget()), added(widget() | {"kind": "Gadget"}), rules=rules) == {
        'n{customresource_kind="Widget"}': 1,
        'n{customresource_kind="Gadget"}': 1,
    }


def test_integral_is_value_times_seconds_and_outlives_the_object():
    rules = widget_rules(
        "{name: bytes_total, each: {type: Integral, integral: {valueFrom: [spec, size]}}}",
        "{name: seconds_total, each: {type: Integral}}",
    )
    sizes = [(0, "1Ti"), (10, "-1"), (15, "NaN"), (20, "2Ti")]
    events = [modified(widget(spec={"size": size}), at=at) for at, size in sizes]
    events += [deleted(widget(spec={"size": "2Ti"}), at=21.5), added(widget("b"), at=100)]
    assert fold(*events, rules=rules) == {"bytes_total": 13 * 2**40, "seconds_total": 21.5, INVALID: 2}


LIFE = [
    added(phased("New")),
    modified(phased("Bad")),
    modified(phased("Bad", labels={"team": "x"})),
    modified(phased("New")),
    modified(phased("Bad")),
    deleted(phased("Bad")),
]


@pytest.mark.parametrize(
    ("settings", "events", "expected"),
    [
        ("event: Created", LIFE, {"New": 1}),
        ("event: Deleted", LIFE, {"Bad": 1}),
        ("event: Deleted, when: [{path: [status, phase], in: [New]}]", LIFE, {}),
        ("valueFrom: [status, phase]", LIFE, {"New": 2, "Bad": 2}),
        ("valueFrom: [status, phase], to: [Bad]", LIFE, {"Bad": 2}),
        ("when: [{path: [status, phase], in: [New, Bad]}]", LIFE, {"New": 1}),
        ("valueFrom: [status, phase]", [seen(phased("New")), modified(phased("Bad"))], {"Bad": 1}),
        ("event: Created", [seen(phased("New")), modified(phased("Bad"))], {}),
    ],
)
def test_transitions(settings, events, expected):
    rules = widget_rules(f"{{name: t, {BY_PHASE}, each: {{type: Transitions, transitions: {{{settings}}}}}}}")
    assert fold(*events, rules=rules) == {f't{{phase="{phase}"}}': count for phase, count in expected.items()}


def test_a_change_of_labels_is_no_transition():
    rules = widget_rules(
        "{name: t, labelsFromPath: {'*': [metadata, labels]}, "
        "each: {type: Transitions, transitions: {valueFrom: [status, phase]}}}"
    )
    events = added(phased("New", labels={"team": "x"})), modified(phased("New", labels={"team": "y"}))
    assert fold(*events, rules=rules) == {'t{team="x"}': 1}


def test_elements_are_followed_by_type_and_not_by_position():
    rules = widget_rules(
        "{name: t, each: {type: Transitions, transitions: "
        "{path: [status, conditions], valueFrom: [status], labelsFromPath: {type: [type], to: [status]}}}}"
    )

    def having(**conditions):
        return widget(status={"conditions": [{"type": name, "status": value} for name, value in conditions.items()]})

    events = seen(having(A="True", B="False")), modified(having(B="False", A="True")), modified(having(B="True"))
    assert fold(*events, rules=rules) == {'t{to="True",type="B"}': 1}
