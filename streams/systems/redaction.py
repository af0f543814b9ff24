"""What the log keeps of an object: all but the places where secrets live, so that later metrics have a past."""

from collections.abc import Callable, Collection
from typing import Any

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
# Katib embeds whole Jobs, a container and request headers under the last four.
DROPPED_EVERYWHERE = frozenset(
    {"annotations", "managedFields", "trialSpec", "runSpec", "customCollector", "httpHeaders"}
)
# Their keys are users' own words, which may equal the names above.
_OPAQUE = frozenset({"labels", "matchLabels", "nodeSelector", "conditions", "ownerReferences"})
_NOTABLE = DROPPED_EVERYWHERE | CONTAINER_LISTS | {"terminated"}


def redacting(annotations: Collection[str] = ()) -> Callable[[dict[str, Any]], dict[str, Any]]:
    """A `Kind.store` that scrubs an object, but for these annotations of its own."""
    return lambda obj: redact(obj, annotations)


def redact(obj: dict[str, Any], annotations: Collection[str] = ()) -> dict[str, Any]:
    metadata = obj.get("metadata")
    found = metadata.get("annotations") if annotations and type(metadata) is dict else None
    scrub(obj)
    if obj.get("kind") == "Pod" and type(spec := obj.get("spec")) is dict and "containers" not in spec:
        _scrub_pod_spec(spec)
    if type(found) is dict and (kept := {key: value for key, value in found.items() if key in annotations}):
        obj["metadata"]["annotations"] = kept
    return obj


def scrub(value: dict[str, Any] | list[Any]) -> None:
    """Remove the secret-bearing parts, at any depth and in place. A pod spec is known by its containers."""
    if isinstance(value, list):
        for item in value:
            if type(item) is dict or type(item) is list:
                scrub(item)
        return
    if not _NOTABLE.isdisjoint(value):
        if not CONTAINER_LISTS.isdisjoint(value):
            _scrub_pod_spec(value)
            return
        for key in DROPPED_EVERYWHERE.intersection(value):
            del value[key]
        if type(terminated := value.get("terminated")) is dict:
            terminated.pop("message", None)
    for key, item in value.items():
        if (type(item) is dict or type(item) is list) and key not in _OPAQUE:
            scrub(item)


def _scrub_pod_spec(spec: dict[str, Any]) -> None:
    for key in [key for key in spec if key not in POD_SPEC_FIELDS]:
        if key in CONTAINER_LISTS and type(spec[key]) is list:
            spec[key] = [
                {field: item for field, item in container.items() if field in CONTAINER_FIELDS}
                for container in spec[key]
                if type(container) is dict
            ]
        else:
            del spec[key]
