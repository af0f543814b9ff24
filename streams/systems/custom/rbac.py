"""The least rights that a watcher needs, as rules of a Role or ClusterRole."""

from collections.abc import Collection, Iterable
from typing import Any

from streams.fold.system import System
from streams.systems.custom.definitions import ANY, Config
from streams.systems.custom.folding import plural_of

PolicyRule = dict[str, Any]
Resource = tuple[str, str]  # API group and plural

SERVICE_ACCOUNT_FOLDER = "/run/secrets/kubernetes.io/serviceaccount/"


def watched_resources(systems: Iterable[System], config: Config) -> set[Resource]:
    resources: set[Resource] = set()
    for system in systems:
        resources |= {(kind.group, kind.plural) for kind in system.kinds}
        for pattern, entry in config.resources.items() if system.name == "custom" else ():
            resources.add((pattern.group, ANY if pattern.kind == ANY else entry.plural or plural_of(pattern.kind)))
    return resources


def watch_rules(resources: Collection[Resource]) -> list[PolicyRule]:
    plurals: dict[str, list[str]] = {}
    for group, plural in sorted(resources):
        plurals.setdefault(group, []).append(plural)
    return [
        {"apiGroups": [group], "resources": [ANY] if ANY in names else names, "verbs": ["list", "watch"]}
        for group, names in plurals.items()
    ]


def other_rules(config: Config) -> list[PolicyRule]:
    # The uid of kube-system tells one cluster from another.
    rules = [{"apiGroups": [""], "resources": ["namespaces"], "resourceNames": ["kube-system"], "verbs": ["get"]}]
    if any(SERVICE_ACCOUNT_FOLDER in target.bearer_token_file for target in config.targets):
        rules.append({"nonResourceURLs": ["/metrics"], "verbs": ["get"]})
    return rules


def cluster_rules(systems: Iterable[System], config: Config) -> list[PolicyRule]:
    """For a watcher of all namespaces."""
    return [*watch_rules(watched_resources(systems, config)), *other_rules(config)]
