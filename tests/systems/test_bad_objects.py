"""A wrongly typed field is read as absent and counted. It never stops a fold or leaves a stale series."""

import orjson
import pytest

from tests.support import capsule, katib, nfd, pods
from tests.support.folding import added, deleted, fold, modified
from tests.support.specimens import SPECIMENS

WRONG = [None, True, -1.5, "1e1.5", [], [None, 7], {}, {"a": []}]
IDENTITY = {("apiVersion",), ("kind",), ("metadata",), *[("metadata", key) for key in ("name", "namespace", "uid")]}


def paths(value, path=()):
    for key, item in value.items() if type(value) is dict else enumerate(value) if type(value) is list else ():
        yield (*path, key)
        yield from paths(item, (*path, key))


def replaced(obj, path, value):
    parent = obj = orjson.loads(orjson.dumps(obj))
    for key in path[:-1]:
        parent = parent[key]
    parent[path[-1]] = value
    return obj


def gauges(*events):
    return {name: value for name, value in fold(*events).items() if "_total" not in name and "_to_bind" not in name}


@pytest.mark.parametrize("kind", SPECIMENS)
def test_any_value_in_any_field_leaves_no_trace_in_the_gauges(kind):
    good, cluster = SPECIMENS[kind], list(map(added, SPECIMENS.values()))
    bad = [modified(replaced(good, path, value)) for path in paths(good) if path not in IDENTITY for value in WRONG]
    assert gauges(*cluster, *bad, modified(good)) == gauges(*cluster)
    assert gauges(*cluster, *bad, deleted(good)) == gauges(*cluster, deleted(good))


@pytest.mark.parametrize(
    ("system", "good", "path", "value", "read_as"),
    [
        ("katib", katib.trial("a", "Created"), ("status", "conditions"), "Created", katib.trial("a")),
        ("katib", katib.experiment(), ("spec", "maxTrialCount"), "3", katib.experiment(max_trials=None)),
        (
            "capsule",
            capsule.pool(hard={"cpu": "1", "pods": "5"}),
            ("status", "allocation", "hard", "cpu"),
            "1e1.5",
            capsule.pool(hard={"pods": "5"}),
        ),
        (
            "capsule",
            capsule.claim("a", {"cpu": "1", "pods": "5"}),
            ("spec", "claim", "cpu"),
            ["1"],
            capsule.claim("a", {"pods": "5"}),
        ),
        ("nfd", nfd.node(resources={"a/b": "1"}), ("status", "capacity", "a/b"), "many", nfd.node()),
        ("scheduler", pods.pod(gates=["x"]), ("spec", "schedulingGates"), "x", pods.pod()),
    ],
)
def test_a_bad_field_is_counted_and_the_rest_is_read(system, good, path, value, read_as):
    invalid = f'kubefold_invalid_objects_total{{kind="{good["kind"]}",system="{system}"}}'
    found = fold(added(good), modified(replaced(good, path, value)))
    assert found == fold(added(good), modified(read_as)) | {invalid: 1}
