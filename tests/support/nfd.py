"""Node Feature Discovery's objects, and Nodes as nfd-master leaves them.

node("a", labels={"gpu": "true"}, resources={"fpga": "2"}, taints=["example.com/gpu=true:NoSchedule"])
"""

GROUP_VERSION = "nfd.k8s-sigs.io/v1alpha1"
PREFIX = "feature.node.kubernetes.io/"
NAMESPACE = "nfd"

_MATCH = [{"feature": "kernel.loadedmodule", "matchExpressions": {"nvidia": {"op": "Exists"}}}]


def node(name="a", *, labels=None, annotations=None, resources=None, taints=(), instance=""):
    """All that is given is owned by NFD. A key without a slash gets NFD's prefix."""
    ownership = f"{instance}.nfd.node.kubernetes.io/".removeprefix(".")
    lists = {
        f"{ownership}feature-labels": labels,
        f"{ownership}feature-annotations": annotations,
        f"{ownership}extended-resources": resources,
        "nfd.node.kubernetes.io/taints": taints,
    }
    metadata = {
        "name": name,
        "uid": f"node-{name}",
        "labels": {"kubernetes.io/hostname": name, **_prefixed(labels)},
        "annotations": {key: ",".join(keys) for key, keys in lists.items() if keys} | _prefixed(annotations),
    }
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": metadata,
        "spec": {"taints": [_taint(each) for each in taints]},
        "status": {"capacity": {"cpu": "8", **_prefixed(resources)}},
    }


def node_feature(node="a", *, name=None, version="v0.19.0", generation=1, modules=(), labels=None):
    features = {"flags": {"kernel.loadedmodule": {"elements": {module: {} for module in modules}}}}
    obj = _object("NodeFeature", name or node, NAMESPACE, generation, {"features": features, "labels": labels or {}})
    obj["metadata"]["labels"] = {"nfd.node.kubernetes.io/node-name": node} if node else {}
    obj["metadata"]["annotations"] = {"nfd.node.kubernetes.io/worker.version": version} if version else {}
    return obj


def rule(name="gpu", *, generation=1, **outputs):
    """Matches nodes with the module nvidia. `outputs` are a rule's labels, taints and so on."""
    rules = [{"name": name, "matchFeatures": _MATCH, **(outputs or {"labels": {f"{PREFIX}gpu": "true"}})}]
    return _object("NodeFeatureRule", name, None, generation, {"rules": rules})


def group(name="gpus", nodes=None):
    spec = {"featureGroupRules": [{"name": name, "matchFeatures": _MATCH}]}
    status = {} if nodes is None else {"status": {"nodes": [{"name": each} for each in nodes]}}
    return _object("NodeFeatureGroup", name, NAMESPACE, 1, spec) | status


def _object(kind, name, namespace, generation, spec):
    metadata = {"name": name, "uid": f"{kind.lower()}-{name}", "generation": generation}
    metadata |= {"namespace": namespace} if namespace else {}
    return {"apiVersion": GROUP_VERSION, "kind": kind, "metadata": metadata, "spec": spec}


def _prefixed(values):
    return {key if "/" in key else PREFIX + key: value for key, value in (values or {}).items()}


def _taint(text):
    key_and_value, effect = text.split(":")
    key, _, value = key_and_value.partition("=")
    return {"key": key, "effect": effect} | ({"value": value} if value else {})
