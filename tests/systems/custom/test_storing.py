"""What the log keeps of a configured kind."""

import copy

import orjson
import pytest

from streams.api import redaction
from streams.systems.custom import storing
from tests.support.configs import widget, widget_rules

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
        "nodeName": "n",
        "containers": [container],
        "defaults": {"env": {"KEY": "SECRET"}, "command": "run SECRET"},
    }
    state = {"terminated": {"reason": "Error", "message": "SECRET"}}
    status = {"containerStatuses": [{"name": "main", "state": state}]}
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


def test_by_default_only_metadata_and_status_are_kept():
    pod = secretive_pod()
    assert stored(pod, kind=POD) == {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "a", "labels": pod["metadata"]["labels"]},
        "status": {"containerStatuses": [{"name": "main", "state": {"terminated": {"reason": "Error"}}}]},
    }


@pytest.mark.parametrize(
    ("keep", "spec"),
    [
        ("[spec]", {"nodeName": "n", "containers": [{"name": "main", "image": "app"}]}),
        ("[spec, containers]", {"containers": [{"name": "main", "image": "app"}]}),
        ("[spec, serviceAccountName]", {"serviceAccountName": "runner"}),
        ("[spec, containers, '[name=main]', image]", {"containers": [{"name": "main", "image": "app"}]}),
        (
            "[spec], [spec, containers, 0, imagePullPolicy]",
            {"nodeName": "n", "containers": [{"name": "main", "image": "app", "imagePullPolicy": "Always"}]},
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


def test_a_word_under_env_can_be_named():
    assert stored(widget(spec={"env": "staging"}), keep="[[spec, env]]")["spec"] == {"env": "staging"}
    assert stored(widget(spec={"env": "KEY=SECRET"}), keep="[[spec, env]]")["spec"] == {}


def test_no_key_that_redaction_acts_on_is_overlooked():
    assert set(storing._NOTABLE_KEYS) >= redaction._NOTABLE
