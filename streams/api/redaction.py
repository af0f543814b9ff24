"""What the log keeps of an object: all but the places where secrets live, so that later metrics have a past.

Fields are known by their names, at any depth, because operators embed Pods and Jobs wherever they like.
"""

from collections.abc import Callable, Collection
from typing import Any

# Of a pod spec and its containers, only these are kept.
POD_SPEC_FIELDS = frozenset(
    {
        "activeDeadlineSeconds",
        "affinity",
        "nodeName",
        "nodeSelector",
        "overhead",
        "preemptionPolicy",
        "priority",
        "priorityClassName",
        "resourceClaims",
        "resources",
        "restartPolicy",
        "runtimeClassName",
        "schedulerName",
        "schedulingGates",
        "tolerations",
        "topologySpreadConstraints",
    }
)
CONTAINER_LISTS = frozenset({"containers", "initContainers", "ephemeralContainers"})
CONTAINER_FIELDS = frozenset({"name", "image", "resources", "restartPolicy"})

DROPPED_EVERYWHERE = frozenset(
    {"annotations", "managedFields"}
    | {"env", "envFrom", "command", "args", "volumes"}  # for parts of a Pod that stand outside a pod spec
    | {"trialSpec", "runSpec", "customCollector", "httpHeaders"}  # Katib's Jobs, sidecar and request headers
)

# The keys of these maps are users' own words: a label may be called "env", and a namespace "containers".
NAME_MAPS = frozenset(
    {"labels", "matchLabels", "nodeLabels", "nodeSelector"}
    | {"allocatable", "capacity", "hard", "limits", "overhead", "requests", "used"}
    | {"available", "claim", "claims", "defaults", "exhaustions"}  # Capsule
    | {"resourceUsage", "flavors"}  # Kueue
    | {"attributes", "elements", "extendedResources", "flags", "instances", "matchExpressions", "vars"}  # NFD
)

_NOTABLE = DROPPED_EVERYWHERE | CONTAINER_LISTS | {"podSets", "terminated"}


def redacting(annotations: Collection[str] = ()) -> Callable[[dict[str, Any]], dict[str, Any]]:
    """A `Kind.store` that scrubs an object, but for these annotations of its own."""
    return lambda obj: redact(obj, annotations)


def redact(obj: dict[str, Any], annotations: Collection[str] = ()) -> dict[str, Any]:
    metadata = obj.get("metadata")
    found = metadata.get("annotations") if annotations and type(metadata) is dict else None
    scrub(obj)
    if obj.get("kind") == "Pod":
        _reduce_spec_of(obj)
    if type(found) is dict and (kept := {key: value for key, value in found.items() if key in annotations}):
        obj.setdefault("metadata", {})["annotations"] = kept
    return obj


def redact_pod(pod: dict[str, Any]) -> dict[str, Any]:
    """For an object known to be a Pod, though it may not say so: the items of a list have no kind."""
    _reduce_spec_of(pod)
    scrub(pod)
    return pod


def scrub(value: dict[str, Any] | list[Any], name: str = "") -> None:
    """Remove the secret-bearing parts, at any depth and in place. `name` is the key that `value` stands under."""
    if isinstance(value, list):
        for item in value:
            if type(item) is dict or type(item) is list:
                scrub(item)
        return
    users_keys = name in NAME_MAPS
    if not (users_keys or _NOTABLE.isdisjoint(value)):
        _drop_fields(value)
    for key, item in value.items():
        if type(item) is dict or type(item) is list:
            scrub(item, "" if users_keys else key)


def _drop_fields(value: dict[str, Any]) -> None:
    if not CONTAINER_LISTS.isdisjoint(value):
        _reduce_pod_spec(value)
        return
    for key in DROPPED_EVERYWHERE.intersection(value):
        del value[key]
    if type(terminated := value.get("terminated")) is dict:
        terminated.pop("message", None)
    # A pod spec is known by its containers, and one without any by its place in a Workload.
    if type(pod_sets := value.get("podSets")) is list:
        for pod_set in pod_sets:
            if type(pod_set) is dict and type(template := pod_set.get("template")) is dict:
                _reduce_spec_of(template)


def _reduce_spec_of(pod: dict[str, Any]) -> None:
    if type(spec := pod.get("spec")) is dict and CONTAINER_LISTS.isdisjoint(spec):
        _reduce_pod_spec(spec)


def _reduce_pod_spec(spec: dict[str, Any]) -> None:
    for key in [key for key in spec if key not in POD_SPEC_FIELDS]:
        if key in CONTAINER_LISTS and type(spec[key]) is list:
            spec[key] = [
                {field: item for field, item in container.items() if field in CONTAINER_FIELDS}
                for container in spec[key]
                if type(container) is dict
            ]
        else:
            del spec[key]
