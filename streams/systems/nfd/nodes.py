"""What NFD owns on Nodes. It lists that in annotations: the prefix of a key proves nothing."""

import re
from collections.abc import Iterator

from msgspec import field

from streams.api.fields import stored
from streams.api.labels import shared
from streams.api.metrics import Counter, Gauge, Join, Read, Row, Tally
from streams.api.quantity import Quantity
from streams.api.system import KNOWN_KINDS, Context, Facts, Kind
from streams.api.views import View
from streams.systems.nfd.features import FEATURE, NODE_NAMES

MAX_LABEL_VALUES = 20

LABEL_NODES = Gauge(
    "kubefold_nfd_label_nodes",
    "Nodes to which NFD has given this label.",
    ("label", "value"),
    differs=f"Values are free text, so a label with more than {MAX_LABEL_VALUES} different values "
    'has the single series value="*", which counts all its Nodes.',
)
TAINT_NODES = Gauge("kubefold_nfd_taint_nodes", "Nodes to which NFD has given this taint.", ("key", "effect"))
CAPACITY = Gauge(
    "kubefold_nfd_extended_resource_capacity",
    "Capacity of an extended resource that NFD advertises, over all Nodes.",
    ("resource",),
    scale=1000,
)
WITHOUT_FEATURES = Gauge(
    "kubefold_nfd_nodes_without_features",
    "Nodes for which there is no NodeFeature.",
    differs="Knows only the NodeFeatures in the watched namespaces.",
)
ORPHANS = Gauge("kubefold_nfd_orphan_features", "NodeFeatures that name no Node, or one that does not exist.")
CHANGES = Counter(
    "kubefold_nfd_node_changes_total",
    "Node updates that changed what NFD owns, by kind: label, annotation, extended_resource or taint.",
    ("kind",),
    mark="derived",
    differs="Counts changes, whoever made them, where nfd_master_node_updates_total counts passes that sent a patch. "
    "Of annotations only the keys are known, so a new value alone is not counted.",
)
METRICS = (LABEL_NODES, TAINT_NODES, CAPACITY, WITHOUT_FEATURES, ORPHANS, CHANGES)

# Both are grouped by label. The second spares a sum over what may be one value for each Node.
LABEL_VALUES = Tally("nodes for each value of a label")
LABEL_TOTALS = Tally("nodes with a label")

# A master started with -instance=x puts "x." before the names.
_OWNED = ("feature-labels", "feature-annotations", "extended-resources", "taints")
_OWNERSHIP = re.compile(rf"(?:[^/]+\.)?nfd\.node\.kubernetes\.io/({'|'.join(_OWNED)})")


class Metadata(View):
    name: str = ""
    labels: dict[str, str] = field(default_factory=dict)
    annotations: dict[str, str] = field(default_factory=dict)


class Taint(View):
    key: str = ""
    value: str = ""
    effect: str = ""


class Spec(View):
    taints: tuple[Taint, ...] = ()


class Status(View):
    capacity: dict[str, Quantity] = field(default_factory=dict)


class NodeView(View):
    metadata: Metadata = field(default_factory=Metadata)
    spec: Spec = field(default_factory=Spec)
    status: Status = field(default_factory=Status)


class Node(Facts, frozen=True):
    name: str
    labels: dict[str, str] = field(default_factory=dict)
    annotations: tuple[str, ...] = ()
    resources: dict[str, int] = field(default_factory=dict)  # in thousandths
    taints: tuple[tuple[str, str, str], ...] = ()  # key, effect, value


def read_node(view: NodeView, context: Context) -> Node:
    listed: dict[str, list[str]] = {}
    for key, entries in view.metadata.annotations.items():
        if found := _OWNERSHIP.fullmatch(key):
            listed.setdefault(found[1], []).extend(filter(None, entries.split(",")))

    def owned(annotation: str) -> list[str]:
        entries = listed.get(annotation, ())
        return sorted({shared(key if "/" in key else f"feature.node.kubernetes.io/{key}") for key in entries})

    labels, capacity = view.metadata.labels, view.status.capacity
    taints = {_taint_identity(entry) for entry in listed.get("taints", ())}
    return Node(
        view.metadata.name,
        {key: shared(labels[key]) for key in owned("feature-labels") if key in labels},
        tuple(owned("feature-annotations")),
        {key: capacity[key].milli for key in owned("extended-resources") if key in capacity},
        tuple(sorted({(t.key, t.effect, t.value) for t in view.spec.taints if (t.key, t.effect) in taints})),
    )


def _taint_identity(entry: str) -> tuple[str, str]:
    """The key and effect in `key=value:Effect` or `key:Effect`."""
    key_and_value, _, effect = entry.strip().rpartition(":")
    return key_and_value.partition("=")[0], effect


def node_gauges(node: Node) -> Iterator[Row]:
    yield NODE_NAMES, (node.name, NODE.name), 1
    for label, value in node.labels.items():
        yield LABEL_VALUES, (label, value), 1
        yield LABEL_TOTALS, (label, None), 1
    for resource, milli in node.resources.items():
        yield CAPACITY, (resource,), milli
    for key, effect, _ in node.taints:
        yield TAINT_NODES, (key, effect), 1


def count_node(before: Node | None, after: Node | None, context: Context) -> Iterator[Row]:
    if after is None:
        return
    before = before or Node(after.name)
    changed = {
        "label": before.labels != after.labels,
        "annotation": before.annotations != after.annotations,
        "extended_resource": before.resources != after.resources,
        "taint": before.taints != after.taints,
    }
    yield from ((CHANGES, (kind,), 1) for kind in changed if changed[kind])


NODE: Kind[NodeView, Node] = Kind(
    group="",
    name="Node",
    plural="nodes",
    versions=("v1",),
    requires=FEATURE,
    fields=stored(
        *(f'metadata.annotations."{prefix}nfd.node.kubernetes.io/{name}"' for prefix in ("", "*.") for name in _OWNED),
        "spec.{podCIDR, podCIDRs, providerID, taints, unschedulable}",
        "status.{addresses, allocatable, capacity, features, images, nodeInfo, phase, runtimeHandlers}",
        # Without the kubelet's heartbeat times, a Node on which nothing happens adds nothing to the log.
        "status.conditions[].{type, status, reason, message, lastTransitionTime}",
    ),
    view=NodeView,
    facts=Node,
    read=read_node,
    gauges=node_gauges,
    counts=count_node,
)


def label_nodes(label: str, read: Read) -> list[Row]:
    values = read(LABEL_VALUES, label)
    if len(values) > MAX_LABEL_VALUES:
        return [(LABEL_NODES, (label, "*"), read(LABEL_TOTALS, label)[None])]
    return [(LABEL_NODES, (label, value), nodes) for value, nodes in values.items()]


def unmatched(node_name: str, read: Read) -> list[Row]:
    """One join for each node name, so that an event costs the same in a cluster of any size."""
    named = read(NODE_NAMES, node_name)
    if len(named) == 2 or not _both_known(read):
        return []
    return [(WITHOUT_FEATURES, (), 1)] if NODE.name in named else [(ORPHANS, (), named[FEATURE.name])]


def none_unmatched(kind_id: str, read: Read) -> list[Row]:
    """Keeps both series there, at 0, while all is well."""
    return [(WITHOUT_FEATURES, (), 0), (ORPHANS, (), 0)] if kind_id == NODE.id and _both_known(read) else []


def _both_known(read: Read) -> bool:
    return bool(read(KNOWN_KINDS, NODE.id) and read(KNOWN_KINDS, FEATURE.id))


JOINS = (Join(LABEL_VALUES, label_nodes), Join(NODE_NAMES, unmatched), Join(KNOWN_KINDS, none_unmatched))
