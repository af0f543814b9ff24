"""What release 0.1.0 removed from the fields that it stored. It knew keys by their names, at any depth."""

from streams.api.redaction import CONTAINER_LISTS

_REMOVED = frozenset(
    {"annotations", "managedFields", "env", "envFrom", "command", "args", "volumes"}
    | {"trialSpec", "runSpec", "customCollector", "httpHeaders"}
)
_MAPS_LEFT_ALONE = frozenset(
    {"labels", "matchLabels", "nodeLabels", "nodeSelector", "allocatable", "capacity", "hard", "limits", "overhead"}
    | {"requests", "used", "available", "claim", "claims", "defaults", "exhaustions", "resourceUsage", "flavors"}
    | {"attributes", "elements", "extendedResources", "flags", "instances", "matchExpressions", "vars"}
)
_LEFT_OF_POD_SPEC = CONTAINER_LISTS | (
    {"activeDeadlineSeconds", "affinity", "nodeName", "nodeSelector", "overhead", "preemptionPolicy", "priority"}
    | {"priorityClassName", "resourceClaims", "resources", "restartPolicy", "runtimeClassName", "schedulerName"}
    | {"schedulingGates", "tolerations", "topologySpreadConstraints"}
)
_LEFT_OF_CONTAINER = frozenset({"name", "image", "resources", "restartPolicy"})


def was_scrubbed(above: tuple[str, ...], key: str, kind_name: str) -> bool:
    """Whether a wider field lost this key. `above` has the steps that lead to it."""
    if above[-2:] == ("template", "spec") or (above == ("spec",) and kind_name == "Pod"):
        return key not in _LEFT_OF_POD_SPEC
    if above[-1:] == ("*",) and CONTAINER_LISTS.intersection(above[-2:-1]):
        return key not in _LEFT_OF_CONTAINER
    return key in _REMOVED and not _MAPS_LEFT_ALONE.intersection(above[-1:])
