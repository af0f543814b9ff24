import copy
import random

import msgspec
import orjson
import pytest

from streams.api.fields import LIST, covers, field_name
from streams.api.storing import storing
from streams.rules import Rules
from tests.support import capsule, katib, nfd
from tests.support.folding import added, fold
from tests.support.specimens import SPECIMENS

SECRET = "hunter2"
# Samples are made by the watcher, and are no objects of a cluster.
KINDS = [kind for system in Rules().systems.values() for kind in system.kinds if kind.group != "kubefold"]
FIELDS = ["env", "envFrom", "command", "args", "volumes", "annotations", "managedFields", "trialSpec", "runSpec"]

KEPT_CONTAINER = {"name": "main", "image": "app:1", "resources": {"requests": {"cpu": "1"}}}
CONTAINER = KEPT_CONTAINER | {
    "env": [{"name": "PASSWORD", "value": SECRET}],
    "command": [SECRET],
    "args": [SECRET],
    "livenessProbe": {"exec": {"command": [SECRET]}, "httpGet": {"path": f"/?token={SECRET}"}},
    "aFieldOfNextYear": SECRET,
}
BARE_SPEC = {
    "nodeSelector": {"env": "prod"},
    "volumes": [{"name": "data", "flexVolume": {"options": {"password": SECRET}}}],
    "imagePullSecrets": [{"name": SECRET}],
    "aFieldOfNextYear": SECRET,
}
SPEC = BARE_SPEC | {name: [CONTAINER] for name in ("containers", "initContainers", "ephemeralContainers")}
METADATA = {
    "name": "a",
    "annotations": {"kubectl.kubernetes.io/last-applied-configuration": SECRET},
    "managedFields": [{"fieldsV1": {SECRET: {}}}],
}
ENDED = {"terminated": {"exitCode": 1, "message": SECRET}}


EVERYTHING = storing(("*",))
KIND = {kind.name: kind for kind in KINDS}


def stored(obj, store=EVERYTHING):
    return store(orjson.loads(orjson.dumps(obj)))


def leaks(obj, store=EVERYTHING):
    return SECRET in orjson.dumps(stored(obj, store)).decode()


def test_a_pod_keeps_names_images_resources_and_scheduling():
    status = {"phase": "Failed", "containerStatuses": [{"state": ENDED, "lastState": ENDED}]}
    ended = {"terminated": {"exitCode": 1}}
    assert stored({"kind": "Pod", "metadata": METADATA, "spec": SPEC, "status": status}, KIND["Pod"].store) == {
        "kind": "Pod",
        "metadata": {"name": "a"},
        "spec": {"nodeSelector": {"env": "prod"}}
        | {name: [KEPT_CONTAINER] for name in ("containers", "initContainers", "ephemeralContainers")},
        "status": {"phase": "Failed", "containerStatuses": [{"state": ended, "lastState": ended}]},
    }


@pytest.mark.parametrize(
    "spec",
    [
        SPEC,
        BARE_SPEC,
        *[BARE_SPEC | {"containers": odd} for odd in (None, [], SECRET, CONTAINER, [SECRET, [CONTAINER]])],
    ],
)
def test_pod_specs_of_any_shape_leak_nothing(spec):
    workload = {"kind": "Workload", "spec": {"podSets": [{"template": {"metadata": METADATA, "spec": spec}}]}}
    assert not leaks(workload, Rules().systems["kueue"].match("kueue.x-k8s.io", "v1beta2", "Workload").store)
    # The items of a raw list have no kind.
    assert not leaks({"spec": spec}, Rules().systems["scheduler"].match("", "v1", "Pod").store)


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.id)
def test_no_kind_stores_a_secret(kind):
    hidden = {name: [SECRET] for name in FIELDS} | {"state": ENDED}
    template = {"metadata": METADATA, "spec": SPEC}
    obj = {"kind": kind.name, "metadata": METADATA, "spec": hidden | {"template": template}, "status": hidden}
    assert not leaks(obj, kind.store)


def test_what_users_give_katib_is_not_stored():
    collector = {
        "collector": {"customCollector": CONTAINER},
        "source": {"httpGet": {"httpHeaders": [{"name": "Authorization", "value": SECRET}]}},
    }
    template = {"trialSpec": {"spec": {"token": SECRET}}}
    settings = {"algorithmName": "random", "algorithmSettings": [{"name": "token", "value": SECRET}]}
    parameters = [{"name": "token", "feasibleSpace": {"list": [SECRET]}}]
    experiment = katib.experiment(
        metricsCollectorSpec=collector, trialTemplate=template, algorithm=settings, parameters=parameters
    )
    assignments = [{"name": "token", "value": SECRET}]
    experiment["status"] = {"currentOptimalTrial": {"bestTrialName": "a", "parameterAssignments": assignments}}
    trial = katib.trial()
    trial["spec"] |= {"parameterAssignments": assignments, "metricsCollector": collector}
    assert not leaks(experiment, KIND["Experiment"].store)
    assert not leaks(trial, KIND["Trial"].store)


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.id)
def test_free_form_and_unknown_fields_need_keep(kind):
    unknown = {"data": {"token": SECRET}, "aFieldOfNextYear": SECRET}
    assert not leaks({"spec": unknown, "status": unknown, **unknown}, kind.store)


def fields_read(view, above=()):
    match view:
        case msgspec.inspect.StructType(fields=fields) if fields:
            for field in fields:
                yield from fields_read(field.type, (*above, field.encode_name))
        case msgspec.inspect.UnionType(types=[inner, msgspec.inspect.NoneType()]):
            yield from fields_read(inner, above)
        case msgspec.inspect.CollectionType(item_type=inner):
            yield from fields_read(inner, (*above, LIST))
        case msgspec.inspect.StructType():
            yield f"{field_name(above)}.?"
        case _:
            yield field_name(above)


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.id)
def test_a_kind_stores_every_field_that_it_reads(kind):
    read = set(fields_read(msgspec.inspect.type_info(kind.view)))
    # A Node's view takes all annotations, to look among them for NFD's. NFD's kinds share one view of metadata.
    if kind.name in ("Node", "NodeFeatureRule", "NodeFeatureGroup"):
        read = {name for name in read if not name.startswith("metadata.annotations")}
    fields = [name for each in KINDS if each.view is kind.view for name in each.fields]
    assert {name for name in read if not any(covers(have, name, kind.name) for have in fields)} == set()


@pytest.mark.parametrize("seed", range(3))
def test_a_secret_is_found_however_it_is_wrapped(seed):
    rng = random.Random(seed)
    known = {key: value for key, value in CONTAINER.items() if key != "aFieldOfNextYear"}
    template = {"metadata": METADATA, "spec": BARE_SPEC | {"aFieldOfNextYear": 1, "containers": [known]}}
    wrappers = ["spec", "template", "conditions", "labels", "claims", "resources", "affinity", "containers", "podSets"]
    for _ in range(1000):
        value = {"item": rng.choice([{rng.choice(["env", "command", "args"]): [SECRET]}, template, ENDED])}
        for key in rng.choices(wrappers, k=rng.randrange(6)):
            value = {key: rng.choice([value, [value], [[value], None]]), "name": "a"}
        assert not leaks(value), value
        assert stored(stored(value)) == stored(value)


@pytest.mark.parametrize("word", [*FIELDS, "containers", "terminated", "podSets"])
def test_a_users_own_name_is_never_taken_for_a_field(word):
    amounts = {word: "1", "cpu": "1"}
    pool = capsule.pool(hard=amounts, used=amounts, claims={word: [amounts]}, exhaustions={word: {"requesting": "1"}})
    pool["metadata"]["labels"] = {word: "x", "team": "ml"}
    for obj in pool, capsule.claim("a", amounts), capsule.tenant("oil", {word: {}}, quotas=[amounts]):
        assert stored(obj) == stored(obj, KIND[obj["kind"]].store) == obj
    assert fold(added(pool))[f'capsule_pool_namespace_usage{{pool="shared",resource="cpu",target_namespace="{word}"}}']


def test_a_nodes_heartbeat_is_not_stored_and_any_instance_of_nfd_is():
    annotations = {"blue.nfd.node.kubernetes.io/taints": "a=b:NoSchedule"}
    node = {"metadata": {"annotations": annotations | {"xnfd.node.kubernetes.io/taints": SECRET}}}
    node["status"] = {"conditions": [{"type": "Ready", "lastHeartbeatTime": "2026-01-01T00:00:00Z"}]}
    assert stored(node, KIND["Node"].store) == {
        "metadata": {"annotations": annotations},
        "status": {"conditions": [{"type": "Ready"}]},
    }


def test_of_annotations_only_those_that_a_fold_names_are_kept():
    nfd_kinds = Rules().systems["nfd"]
    node = nfd.node(labels={"gpu": "true"}, annotations={"note": SECRET})
    assert stored(node, nfd_kinds.kind("Node").store)["metadata"]["annotations"] == {
        "nfd.node.kubernetes.io/feature-labels": "gpu",
        "nfd.node.kubernetes.io/feature-annotations": "note",
    }
    feature = copy.deepcopy(SPECIMENS["NodeFeature"])
    feature["metadata"]["annotations"] |= METADATA["annotations"]
    assert stored(feature, nfd_kinds.kind("nfd.k8s-sigs.io/NodeFeature").store) == SPECIMENS["NodeFeature"]
