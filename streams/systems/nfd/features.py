"""NFD's own kinds: NodeFeatures and NodeFeatureRules, which go in, and NodeFeatureGroups, which come out."""

from collections.abc import Iterator
from functools import partial

from msgspec import field

from streams.api.fields import stored
from streams.api.metrics import Counter, Gauge, Owner, Row, Tally
from streams.api.system import Context, Facts, Kind
from streams.api.views import View

API_GROUP = "nfd.k8s-sigs.io"
VERSIONS = ("v1alpha1",)
WORKER_VERSION = "nfd.node.kubernetes.io/worker.version"

WORKER_NODES = Gauge("kubefold_nfd_worker_nodes", "NodeFeatures written by this version of nfd-worker.", ("version",))
INPUT_CHANGES = Counter(
    "kubefold_nfd_input_changes_total",
    "Creations, changes of spec and deletions, by kind: NodeFeature or NodeFeatureRule.",
    ("kind",),
    mark="derived",
    differs="Counts causes. nfd_master_node_update_requests_total counts passes: one for every Node when a rule "
    "changes, and more for resyncs and retries.",
)
GROUP_NODES = Gauge(
    "kubefold_nfd_group_nodes",
    "Nodes in the NodeFeatureGroup.",
    ("namespace", "group"),
    differs="Also 0 for a group that nfd-master has not evaluated, as when its NodeFeatureGroupAPI gate is off.",
)
MEMBERSHIP_CHANGES = Counter(
    "kubefold_nfd_group_membership_changes_total",
    "Nodes added to or removed from the NodeFeatureGroup.",
    ("namespace", "group", "change"),
    mark="derived",
    differs="Counts outcomes, not evaluations. The series go an hour after their group is deleted.",
)
METRICS = (WORKER_NODES, INPUT_CHANGES, GROUP_NODES, MEMBERSHIP_CHANGES)
BY_GROUP = Owner("group", ("namespace", "group"), (MEMBERSHIP_CHANGES,))

NODE_NAMES = Tally("Nodes and NodeFeatures")  # grouped by node name, with the names of the two kinds as members


class Labels(View):
    node: str = field(default="", name="nfd.node.kubernetes.io/node-name")


class Annotations(View):
    worker_version: str = field(default="", name=WORKER_VERSION)


class Metadata(View):
    name: str = ""
    namespace: str = ""
    generation: int = 0
    labels: Labels = field(default_factory=Labels)
    annotations: Annotations = field(default_factory=Annotations)


class InputView(View):
    """Specs are large and never read: the generation says when one has changed."""

    metadata: Metadata = field(default_factory=Metadata)


class Input(Facts, frozen=True):
    generation: int
    node: str
    worker_version: str


def read_input(view: InputView, context: Context) -> Input:
    metadata = view.metadata
    return Input(metadata.generation, metadata.labels.node, metadata.annotations.worker_version)


def feature_gauges(feature: Input) -> Iterator[Row]:
    yield NODE_NAMES, (feature.node, FEATURE.name), 1
    if feature.worker_version:
        yield WORKER_NODES, (feature.worker_version,), 1


def count_input(kind: str, before: Input | None, after: Input | None, context: Context) -> Iterator[Row]:
    if before is None or after is None or before.generation != after.generation:
        yield INPUT_CHANGES, (kind,), 1


FEATURE: Kind[InputView, Input] = Kind(
    group=API_GROUP,
    name="NodeFeature",
    plural="nodefeatures",
    versions=VERSIONS,
    fields=stored(f'metadata.annotations."{WORKER_VERSION}"', "spec.{features, labels}"),
    view=InputView,
    facts=Input,
    read=read_input,
    gauges=feature_gauges,
    counts=partial(count_input, "NodeFeature"),
)
RULE = Kind(
    group=API_GROUP,
    name="NodeFeatureRule",
    plural="nodefeaturerules",
    versions=VERSIONS,
    fields=stored(
        "spec.rules[].{extendedResources, labels, labelsTemplate, name, taints, vars, varsTemplate}",
        "spec.rules[].{matchAny, matchFeatures}",
    ),
    view=InputView,
    facts=Input,
    read=read_input,
    counts=partial(count_input, "NodeFeatureRule"),
)


class Member(View):
    name: str = ""


class GroupStatus(View):
    nodes: tuple[Member, ...] = ()


class GroupView(View):
    metadata: Metadata = field(default_factory=Metadata)
    status: GroupStatus = field(default_factory=GroupStatus)


class Group(Facts, frozen=True):
    namespace: str
    name: str
    nodes: tuple[str, ...]


def read_group(view: GroupView, context: Context) -> Group:
    nodes = tuple(sorted({member.name for member in view.status.nodes}))
    return Group(view.metadata.namespace, view.metadata.name, nodes)


def count_group(before: Group | None, after: Group | None, context: Context) -> Iterator[Row]:
    if after is None:
        return
    old, new = set(before.nodes if before else ()), set(after.nodes)
    for change, nodes in ("added", new - old), ("removed", old - new):
        if nodes:
            yield MEMBERSHIP_CHANGES, (after.namespace, after.name, change), len(nodes)


GROUP = Kind(
    group=API_GROUP,
    name="NodeFeatureGroup",
    plural="nodefeaturegroups",
    versions=VERSIONS,
    fields=stored("spec.featureGroupRules", "status.nodes"),
    view=GroupView,
    facts=Group,
    read=read_group,
    gauges=lambda group: [(GROUP_NODES, (group.namespace, group.name), len(group.nodes))],
    counts=count_group,
    owns=lambda group: [(BY_GROUP, (group.namespace, group.name))],
)
