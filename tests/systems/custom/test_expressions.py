"""CEL in the place of paths."""

import json
import subprocess
import sys

import pytest

from streams.config.checking import check_config
from streams.exposition.invalid import invalid_values
from streams.exposition.tables import table_of
from streams.fold import checkpoint
from streams.fold.state import State
from streams.systems.custom.cel import compiled
from streams.systems.custom.folding import ALWAYS_STORED
from tests.support import katib
from tests.support.configs import config_text, widget, widget_rules
from tests.support.folding import added, deleted, fold, modified, to_records
from tests.support.pods import timestamp
from tests.support.process import eventually

GROUPS = [{"name": "a", "replicas": 4, "gpus": "8", "token": "SECRET"}, {"name": "b", "replicas": 1, "gpus": "500m"}]
SPEC = {
    "size": 3,
    "ttl": "30m",
    "since": "2026-01-01T00:00:00Z",
    "groups": GROUPS,
    "tags": {"z": "1", "b": "2", "k": "3", "a": "4"},
    "zones": ["eu", "us"],
    "password": "SECRET",
    "users": {"ann": "SECRET", "bo": {"token": "SECRET"}},
}
INVALID = 'kubefold_invalid_objects_total{kind="Widget",system="custom"}'


def cel(text):
    return json.dumps({"cel": text})


def total(text):
    return f"{{name: n, each: {{type: Sum, sum: {{valueFrom: {cel(text)}}}}}}}"


def own(*events, metrics):
    """The series, without the labels that name the kind."""
    kind = 'customresource_group="example.com",customresource_kind="Widget",customresource_version="v1"'
    found = fold(*events, rules=widget_rules(*metrics))
    return {name.replace(kind, "").replace("{,", "{").replace("{}", ""): value for name, value in found.items()}


@pytest.mark.parametrize(
    ("text", "value", "fields"),
    [
        ("object.spec.size * 2", 6, "spec.size"),
        ("element.spec['size'] / 2.0", 1.5, "spec.size"),
        ("duration(object.spec.ttl)", 1800, "spec.ttl"),
        ("timestamp(object.spec.since) + duration('1.5s')", 1767225601.5, "spec.since"),
        ("quantity('8Gi').asInteger() + quantity(1)", 8 * 2**30 + 1, ""),
        (
            "object.spec.groups.map(g, g.replicas * quantity(g.gpus)).sum()",
            32.5,
            "spec.groups.*.gpus spec.groups.*.replicas",
        ),
        ("object.spec.groups.filter(g, g.name == 'b')[0].replicas", 1, "spec.groups.*.name spec.groups.*.replicas"),
        ("(object.spec.groups + object.spec.groups)[2].replicas", 4, "spec.groups.$ spec.groups.*.replicas"),
        (
            "cel.bind(s, object.spec, s.size > 1 ? s.groups[1] : s.groups[0]).replicas",
            1,
            "spec.groups.*.replicas spec.size",
        ),
        ("object.?spec.?missing.orValue(7)", 7, "spec.missing"),
        ("has(object.spec.password)", 1, "spec.password.?"),
        ("object.spec.?password.hasValue()", 1, "spec.password.?"),
        ("size(object.spec.password)", 6, "spec.password.*.?"),
        ("size(object.spec.users) + object.spec.groups.size()", 4, "spec.groups.*.? spec.users.*.?"),
        ("object.spec.users.exists(name, name.startsWith('a'))", 1, "spec.users.$ spec.users.*.?"),
        (
            "'bo' in object.spec.users && 'us' in object.spec.zones",
            1,
            "spec.users.$ spec.users.bo.? spec.zones.$ spec.zones.us.?",
        ),
        ("object.spec.tags.map(k, int(object.spec.tags[k]))[0]", 4, "spec.tags"),
        ("object.spec.zones == ['eu', 'us']", 1, "spec.zones"),
        ("[object.spec.zones].map(l, l)[0].size()", 2, "spec.zones.*.?"),
        ("size(r'.map(' + '\\'.filter(') // '.map(", 14, ""),
    ],
)
def test_an_expression_gives_its_value_from_just_the_fields_that_it_reads(text, value, fields):
    obj = widget(spec=SPEC)
    assert own(added(obj), metrics=[total(text)]) == {"n": value}
    assert compiled(text).evaluator()(obj, obj) == value
    (kind,) = widget_rules(total(text)).systems["custom"].kinds
    assert sorted(set(kind.fields) - set(ALWAYS_STORED)) == fields.split()
    assert "SECRET" not in json.dumps(kind.store(obj))


@pytest.mark.parametrize(
    ("each", "expected"),
    [
        (
            "Sum, sum: {path: [spec, groups], valueFrom: {cel: element.replicas * object.spec.size}, "
            "labelsFromPath: {big: {cel: element.replicas > 1}}}",
            {'n{big="true"}': 12, 'n{big="false"}': 3},
        ),
        (
            "Sum, sum: {path: {cel: 'object.spec.groups.filter(g, g.replicas > 1)'}, valueFrom: [gpus]}",
            {"n": 8},
        ),
        ("Count, count: {path: [spec, groups], when: [{cel: element.replicas > 9}]}", {}),
        ("Count, count: {path: [spec, zones], when: [{path: {cel: element.upperAscii()}, in: [EU]}]}", {"n": 1}),
        ("Count, count: {labelsFromPath: {tags: {cel: 'object.spec.tags.map(k, k).join()'}}}", {'n{tags="abkz"}': 1}),
        ("Gauge, gauge: {path: {cel: duration(object.spec.ttl)}}", {"n": 1800}),
        ("Gauge, gauge: {path: [spec], valueFrom: {cel: element.size + 1}}", {"n": 4}),
        ("Gauge, gauge: {valueFrom: {cel: object.spec.?missing}, nilIsZero: true}", {"n": 0}),
        (
            "Gauge, gauge: {path: [spec, tags], labelFromKey: tag, "
            "valueFrom: {cel: 'int(element) > 3 ? 1 : dyn(null)'}}",
            {'n{tag="a"}': 1},
        ),
        ("Info, info: {path: [spec], labelsFromPath: {zone: {cel: 'element.zones[0]'}}}", {'n{zone="eu"}': 1}),
        (
            """StateSet, stateSet: {valueFrom: {cel: "object.spec.size > 1 ? 'big' : 'small'"}, """
            "labelName: s, list: [big]}",
            {'n{s="big"}': 1},
        ),
    ],
)
def test_each_type_takes_expressions(each, expected):
    metric = f"{{name: n, each: {{type: {each}}}}}"
    assert own(added(widget(spec=SPEC)), metrics=[metric]) == expected
    assert "SECRET" not in json.dumps(widget_rules(metric).systems["custom"].kinds[0].store(widget(spec=SPEC)))


def test_changes_are_counted_and_timed_by_expressions():
    labels = "labelsFromPath: {by: {cel: object.status.by}}"  # It is there only at the end, and is read only then.
    done = "{cel: object.status.done == object.spec.size}"
    counted = f"{{name: done_total, {labels}, each: {{type: Transitions, transitions: {{when: [{done}]}}}}}}"
    start = """{timestamp: {cel: "timestamp(object.metadata.creationTimestamp) + duration('2s')"}}"""
    timed = f"{{name: t, {labels}, each: {{type: Duration, duration: {{start: {start}, end: {{when: [{done}]}}}}}}}}"
    first, last = widget(spec=SPEC, status={"done": 1}), widget(spec=SPEC, status={"done": 3, "by": "ann"})
    found = own(added(first), modified(last, at=10), modified(last), metrics=[counted, timed])
    assert {name: value for name, value in found.items() if "bucket" not in name} == {
        'done_total{by="ann"}': 1,
        't_count{by="ann"}': 1,
        't_sum{by="ann"}': 8,
    }


@pytest.mark.parametrize(
    "each",
    [
        "Sum, sum: {valueFrom: FAILS}",
        "Gauge, gauge: {valueFrom: FAILS, nilIsZero: true}",
        "Gauge, gauge: {path: FAILS, nilIsZero: true}",
        "Info, info: {path: FAILS, labelsFromPath: {a: []}}",
        "StateSet, stateSet: {path: FAILS, labelName: s, list: [a]}",
        "Count, count: {when: [FAILS]}",
        "Count, count: {when: [{path: FAILS, exists: false}]}",
        "Count, count: {when: [{path: FAILS, notIn: [a]}]}",
        "Count, count: {when: [{cel: object.spec.ttl}]}",
        "Count, count: {when: [{cel: 'object.spec.many.all(a, object.spec.many.all(b, true))'}]}",
        "Transitions, transitions: {valueFrom: FAILS}",
    ],
)
def test_an_expression_that_fails_is_never_true_and_never_zero(each):
    metric = f"{{name: n, each: {{type: {each.replace('FAILS', '{cel: object.spec.missing}')}}}}}"
    assert own(added(widget(spec=SPEC | {"many": [0] * 200})), metrics=[metric]) == {INVALID: 1}


def test_reading_a_long_list_again_for_each_of_its_elements_has_a_limit():
    metric = "{name: n, each: {type: Count, count: {path: [spec, l], when: [{cel: element in object.spec.l}]}}}"
    few, many = ([f"{number:1000}" for number in range(count)] for count in (50, 500))
    assert own(added(widget(spec={"l": few})), metrics=[metric]) == {"n": 50}
    assert own(added(widget(spec={"l": many})), metrics=[metric])[INVALID] == 1


def test_the_latest_object_is_named_for_each_invalid_value():
    size = "{name: size, each: {type: Sum, sum: {path: [spec], valueFrom: [size]}}}"
    rules = widget_rules(total("object.spec.a"), size)
    first, last, trial = widget("a", spec={"size": "big\n"}), widget("b", spec={"size": 1}), katib.trial()
    trial["status"] = {"conditions": [{"type": 1}]}
    state = State(rules.systems)
    state.fold(to_records([added(first), added(last, at=5), deleted(last), added(trial)], rules))
    for each in state, checkpoint.load(checkpoint.dump(state), rules.systems):
        assert list(map(str, invalid_values([table_of(each)]))) == [
            f'n cannot use object.spec.a in Widget default/b at {timestamp(5)}: Key not found in map : "a"',
            f"size cannot use spec.size in Widget default/a at {timestamp(0)}: 'big\\n' is not a number",
            f"katib cannot use status.conditions[].type in Trial ml/tune-1 at {timestamp(5)}: "
            "Expected `str`, got `int`",
        ]


def test_replay_and_status_name_it_and_succeed(kubefold, pipeline, tmp_path):
    (config := tmp_path / "config.yaml").write_text(config_text(total("object.spec.a")))
    (objects := tmp_path / "objects.json").write_text(json.dumps(widget(spec={})))
    sentence = "n cannot use object.spec.a in Widget default/a"
    replayed = kubefold.run("replay", objects, "--config", config)
    assert (replayed.returncode, sentence in replayed.stderr, "latest_invalid" in replayed.stdout) == (0, True, False)
    pipeline.run("publish", objects, "--config", config)
    worker = pipeline.worker("--config", config)
    assert eventually(worker.metrics) == replayed.stdout
    assert sentence in pipeline.run("status").stdout


@pytest.mark.parametrize(
    ("place", "expected"),
    [
        ("sum: {valueFrom: {cel: 'object.a +'}}", "the expression is not valid: 1:11: Syntax error"),
        ("sum: {valueFrom: {cel: 'now()'}}", "the expression is not valid: 1:4: undeclared reference to 'now'"),
        ("sum: {valueFrom: {cel: 'lists.range(9).size()'}}", "the expression is not valid: lists.range is not"),
        (
            f"sum: {{valueFrom: {cel('[object.a]' + '.map(a, a + a + a)' * 6)}}}",
            "the expression is not valid: it could",
        ),
        ("sum: {valueFrom: {cel: type(1)}}", "the expression gives type<int>"),
        ("sum: {valueFrom: [a], when: [{cel: size(object.a)}]}", "the expression gives int, and a condition must"),
        ("sum: {valueFrom: [a], when: [{in: [a]}]}", "a condition needs 'path' or 'cel'"),
        ("sum: {valueFrom: {cel: [a]}}", "'cel' must be a single value"),
    ],
)
def test_a_mistake_is_named_with_its_line(place, expected):
    (finding,) = check_config({"f": config_text(f"{{name: n, each: {{type: Sum, {place}}}}}").encode()})[1]
    assert str(finding).startswith(f"f:7: error: {expected}")


def test_only_a_configuration_with_an_expression_needs_the_library(tmp_path):
    def check(metric):
        (config := tmp_path / "config.yaml").write_text(config_text(metric))
        program = "import sys; sys.modules['cel_expr_python'] = None; from streams.cli.main import main; main()"
        return subprocess.run(
            [sys.executable, "-c", program, "config", "check", config], capture_output=True, text=True
        )

    assert check("{name: n, each: {type: Count}}").returncode == 0
    assert "config.yaml:7: error: expressions need the extra `cel`: pip install" in check(total("1")).stdout
