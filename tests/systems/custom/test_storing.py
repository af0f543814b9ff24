"""What the log keeps of a configured kind."""

import copy
import random

import orjson
import pytest

from streams.api.fields import covers
from streams.api.storing import storing
from streams.api.system import Context
from tests.support.configs import widget, widget_rules
from tests.support.folding import added, fold, modified

POD = '{group: "", version: v1, kind: Pod}'
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


def secretive_pod():
    container = {
        "name": "main",
        "image": "app",
        "imagePullPolicy": "Always",
        "env": [{"name": "KEY", "value": "SECRET"}],
        "command": ["SECRET"],
        "args": ["SECRET"],
        "livenessProbe": {"exec": {"command": ["SECRET"]}, "httpGet": {"httpHeaders": [{"value": "SECRET"}]}},
    }
    metadata = {
        "name": "a",
        "labels": {"env": "prod", "command": "x", "containers": "2"},
        "annotations": {LAST_APPLIED: "SECRET", "team": "ml", "other": "unnamed"},
        "managedFields": [{"manager": "kubectl"}],
    }
    spec = {
        "serviceAccountName": "runner",
        "volumes": [{"name": "data"}],
        "containers": [container],
        "defaults": {"image": "app", "env": {"KEY": "SECRET"}, "command": ["run", "SECRET"]},
    }
    state = {"terminated": {"reason": "Error", "message": "SECRET"}}
    status = {"phase": "Failed", "conditions": [{"type": "Ready", "message": "no"}]}
    status |= {"containerStatuses": [{"name": "main", "state": state}]}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec, "status": status}


def stored(obj, *metrics, **options):
    (kind,) = widget_rules(*metrics, **options).systems["custom"].kinds
    return kind.store(copy.deepcopy(obj))


def all_paths(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from all_paths(item, (*path, str(key)))


def test_no_path_brings_a_secret_into_the_log():
    pod = secretive_pod()
    for path in all_paths(pod):
        starred = [[*path[:at], "*", *path[at + 1 :]] for at in range(len(path))]
        for each in [path, *starred]:
            assert b"SECRET" not in orjson.dumps(stored(pod, kind=POD, keep=orjson.dumps([each]).decode())), each
        labels = f"labelsFromPath: {{'*': [], all: [], one: [{orjson.dumps(path[-1:]).decode()[1:-1]}]}}"
        info = f"{{name: i, each: {{type: Info, info: {{path: {orjson.dumps(path[:-1]).decode()}, {labels}}}}}}}"
        assert b"SECRET" not in orjson.dumps(stored(pod, info, kind=POD)), path


def test_by_default_only_metadata_conditions_and_phase_are_kept():
    pod = secretive_pod()
    assert stored(pod, kind=POD) == {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "a", "labels": pod["metadata"]["labels"]},
        "status": {"phase": "Failed", "conditions": pod["status"]["conditions"]},
    }


CONTAINER = {"name": "main", "image": "app", "imagePullPolicy": "Always"}
WIDE = {"serviceAccountName": "runner", "containers": [CONTAINER], "defaults": {"image": "app"}}


@pytest.mark.parametrize(
    ("keep", "spec"),
    [
        ("[spec]", WIDE),
        ("[spec, containers]", {"containers": [CONTAINER]}),
        ("[spec, serviceAccountName]", {"serviceAccountName": "runner"}),
        ("[spec, containers, '[name=main]', image]", {"containers": [{"name": "main", "image": "app"}]}),
        ("[spec], [spec, volumes]", WIDE | {"volumes": [{"name": "data"}]}),
        (
            "[spec], [spec, containers, 0, livenessProbe]",
            WIDE | {"containers": [CONTAINER | {"livenessProbe": {"exec": {}, "httpGet": {}}}]},
        ),
    ],
)
def test_a_wide_field_is_redacted_and_a_named_one_kept(keep, spec):
    assert stored(secretive_pod(), kind=POD, keep=f"[{keep}]")["spec"] == spec


@pytest.mark.parametrize(
    ("path", "annotations"),
    [
        ("[metadata]", None),
        ("[metadata, annotations, team]", {"team": "ml"}),
        ("[metadata, annotations]", {"team": "ml", "other": "unnamed"}),
    ],
)
def test_annotations_are_kept_only_if_named(path, annotations):
    assert stored(secretive_pod(), kind=POD, keep=f"[{path}]")["metadata"].get("annotations") == annotations


def test_values_beside_those_read_are_left_out():
    metric = "{name: g, each: {type: Gauge, gauge: {path: [spec], valueFrom: [size]}}}"
    obj = widget(spec={"size": 1, "password": "SECRET", "users": [{"token": "SECRET"}]}, data={"key": "SECRET"})
    kept = stored(obj, metric)
    assert kept["spec"]["size"] == 1
    assert b"SECRET" not in orjson.dumps(kept)


@pytest.mark.parametrize("word", ["env", "args", "volumes", "containers", "annotations", "lifecycle", "terminated"])
def test_a_value_or_a_map_of_values_is_stored_whatever_its_key(word):
    saved = "{name: saved, each: {type: Sum, sum: {path: [status, saved], labelFromKey: what}}}"
    cpu = "{name: cpu, each: {type: Sum, sum: {path: [status, used], labelFromKey: what, valueFrom: [cpu]}}}"
    one = f"{{name: one, each: {{type: Sum, sum: {{valueFrom: [spec, {word}]}}}}}}"
    status = {"saved": {word: 3, "image": "4"}, "used": {word: {"cpu": "2"}}}
    assert fold(added(widget(spec={word: 1}, status=status)), rules=widget_rules(saved, cpu, one)).items() >= {
        (f'saved{{what="{word}"}}', 3),
        ('saved{what="image"}', 4),
        (f'cpu{{what="{word}"}}', 2),
        ("one", 1),
    }


def test_counting_and_testing_for_existence_store_no_contents():
    nodes = "{name: nodes, each: {type: Count, count: {path: [status, nodes], labelFromKey: node}}}"
    users = "{name: users, when: [{path: [spec, password]}], each: {type: Count, count: {path: [spec, users]}}}"
    obj = widget(spec={"password": "SECRET", "users": ["SECRET", {"token": "SECRET"}]})
    obj["status"] = {"phase": "Running", "nodes": {"a": {"script": "SECRET"}}, "stored": "SECRET"}
    assert b"SECRET" not in orjson.dumps(stored(obj, nodes, users))
    assert fold(added(obj), rules=widget_rules(nodes, users)).items() >= {('nodes{node="a"}', 1), ("users", 2)}


def test_the_elements_of_a_list_of_texts_are_known_by_their_texts():
    rules = widget_rules("{name: joined_total, each: {type: Transitions, transitions: {path: [status, members]}}}")
    events = added(widget(status={"members": ["a"]})), modified(widget(status={"members": ["b"]}))
    assert fold(*events, rules=rules, only="joined") == {"joined_total": 2}


KEYS = ["spec", "a", "containers", "volumes", "metadata", "annotations", "env", "image", "lifecycle"]


def random_value(rng, depth=4):
    kind = rng.random()
    if depth == 0 or kind < 0.2:
        return str(rng.randrange(1, 1000))
    if kind < 0.4:
        return [random_value(rng, depth - 1) for _ in range(2)]
    return {key: random_value(rng, depth - 1) for key in rng.sample(KEYS, 5)}


def random_metric(rng):
    def path(steps):
        return f"[{', '.join(rng.choices(steps, k=rng.randrange(1, 3)))}]"

    by_key = rng.choice(["", ", labelFromKey: key"])
    within = rng.choice([f"labelsFromPath: {{a: {path(KEYS)}}}", f"when: [{{path: {path(KEYS)}}}]", "when: []"])
    elements = path([*KEYS, "'*'", "0"])
    return f"{{name: n, each: {{type: Count, count: {{path: {elements}, {within}{by_key}}}}}}}"


def test_where_a_metric_reads_as_known_its_own_fields_would_add_nothing():
    rng, compared = random.Random(1), 0
    texts = [orjson.dumps({key: random_value(rng) for key in KEYS}) for _ in range(4)]
    made = [widget_rules(random_metric(rng)).systems["custom"] for _ in range(120)]
    haves = [system.kinds[0].fields for system in made] + [("*",), *((key,) for key in KEYS)]
    for system in made:
        (kind,), (definition,) = system.kinds, system.config.definitions

        def facts(fields, kind=kind):
            objects = (storing(fields)(orjson.loads(text)) for text in texts)
            return [kind.read(obj, Context(read=None)).gauges for obj in objects]

        known = [have for have in haves if all(any(covers(h, need, "") for h in have) for need in definition.needs)]
        assert kind.fields in known
        for have in known:
            assert facts(have) == facts(have + kind.fields), (have, definition.rule)
        compared += len(known) - 1
    assert compared > 200
