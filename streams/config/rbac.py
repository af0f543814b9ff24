"""The least rights that a watcher needs."""

from collections.abc import Collection, Iterable
from typing import Any

from streams.api.system import System
from streams.systems.custom.definitions import ANY, Config
from streams.systems.custom.folding import plural_of

PolicyRule = dict[str, Any]
Resource = tuple[str, str]  # API group and plural

_SERVICE_ACCOUNT_FOLDER = "/run/secrets/kubernetes.io/serviceaccount/"
# Those of the built-in systems, the presets and the core group. For others, only an API server or the user can tell.
CLUSTER_SCOPED = frozenset(
    {
        *[("", plural) for plural in ("namespaces", "nodes", "persistentvolumes")],
        *[("capsule.clastix.io", plural) for plural in ("resourcepools", "tenants")],
        *[("kueue.x-k8s.io", plural) for plural in ("clusterqueues", "cohorts")],
        ("nfd.k8s-sigs.io", "nodefeaturerules"),
        ("resource.k8s.io", "resourceslices"),
        ("scheduling.volcano.sh", "queues"),
    }
)


def cluster_rules(systems: Iterable[System], config: Config) -> list[PolicyRule]:
    """The ClusterRole's rules for a watcher of these systems in all namespaces."""
    resources = _resources(systems, config)
    return [*_watch_rules(resources), *_crd_rules(resources), *_other_rules(config)]


def split_rules(
    systems: Iterable[System], config: Config, cluster_scoped: Collection[Resource] = ()
) -> tuple[list[PolicyRule], list[PolicyRule]]:
    """For a watcher of some namespaces: the ClusterRole's rules, and those of a Role in each namespace."""
    resources = _resources(systems, config)
    wide = {each for each in (*CLUSTER_SCOPED, *cluster_scoped) if each in resources or (each[0], ANY) in resources}
    return [*_watch_rules(wide), *_crd_rules(resources), *_other_rules(config)], _watch_rules(resources - wide)


def _resources(systems: Iterable[System], config: Config) -> set[Resource]:
    return {(kind.group, kind.plural) for system in systems for kind in system.kinds} | {
        (pattern.group, ANY if pattern.kind == ANY else entry.plural or plural_of(pattern.kind))
        for pattern, entry in config.resources.items()
    }


def _watch_rules(resources: Collection[Resource]) -> list[PolicyRule]:
    plurals: dict[str, list[str]] = {}
    for group, plural in sorted(resources):
        plurals.setdefault(group, []).append(plural)
    return [
        {"apiGroups": [group], "resources": [ANY] if ANY in names else names, "verbs": ["list", "watch"]}
        for group, names in plurals.items()
    ]


def _crd_rules(resources: Collection[Resource]) -> list[PolicyRule]:
    """Only its CRD tells a kind that has been removed from one that serves no version. A CRD's group has a dot."""
    names = sorted(f"{plural}.{group}" for group, plural in resources if "." in group)
    rule: PolicyRule = {"apiGroups": ["apiextensions.k8s.io"], "resources": ["customresourcedefinitions"]}
    if not any(name.startswith(ANY) for name in names):  # RBAC has no patterns for names.
        rule["resourceNames"] = names
    return [rule | {"verbs": ["get"]}] if names else []


def _other_rules(config: Config) -> list[PolicyRule]:
    # The uid of kube-system tells one cluster from another.
    rules = [{"apiGroups": [""], "resources": ["namespaces"], "resourceNames": ["kube-system"], "verbs": ["get"]}]
    if any(_SERVICE_ACCOUNT_FOLDER in target.bearer_token_file for target in config.targets):
        rules.append({"nonResourceURLs": ["/metrics"], "verbs": ["get"]})
    return rules
