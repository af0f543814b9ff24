"""The configuration file. `schemas/config.v1.json` is generated from these classes.

Those under `Lenient` are kube-state-metrics' own. It passes over keys that it does not know, so there
an unknown key is a warning. In the others it is an error.
"""

from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, Struct, UnsetType, field

from streams.systems.custom.cel import compiled
from streams.systems.sampled.targets import Target

Step = Annotated[
    str,
    Meta(pattern=r"^(?!\[[^=]*\]$)", description="a key, an index, or a lookup such as '[type=Ready]'"),
]
Path = Annotated[tuple[Step, ...], Meta(max_length=32)]
TypeName = Literal["Gauge", "StateSet", "Info", "Count", "Sum", "Transitions", "Duration", "Integral"]

DEFAULT_BUCKETS = (1.0, 5.0, 15.0, 30.0, 60.0, 120.0, 300.0, 600.0, 1800.0, 3600.0, 7200.0, 21600.0, 86400.0)


class Strict(Struct, frozen=True, kw_only=True, rename="camel", forbid_unknown_fields=True):
    pass


class Lenient(Strict, frozen=True):
    pass


Text = Annotated[str, Meta(max_length=4096)]


class Cel(Strict, frozen=True):
    """An expression in CEL, with the variables `object` and `element`."""

    cel: Text

    def __post_init__(self) -> None:
        compiled(self.cel)


Source = Path | Cel


class Condition(Strict, frozen=True):
    """Holds if the value at `path`, or of `cel`, passes every test. With none, it must exist, or be true."""

    path: Source | UnsetType = UNSET
    among: tuple[str, ...] | None = field(default=None, name="in")
    not_in: tuple[str, ...] | None = None
    exists: bool | None = None
    cel: Text | UnsetType = UNSET  # An unset key is no part of a definition's digest, by which stored series are known.

    def __post_init__(self) -> None:
        if (self.path is UNSET) == (self.cel is UNSET):
            raise ValueError("a condition needs 'path' or 'cel', and not both")
        if isinstance(source := self.source, Cel) and not self.has_test:
            gives = compiled(source.cel).type
            if gives not in ("BOOL", "DYN") and not gives.startswith("optional"):
                raise ValueError(f"the expression gives {gives.lower()}, and a condition must give true or false")

    @property
    def source(self) -> Source:
        return Cel(cel=str(self.cel)) if self.path is UNSET else self.path

    @property
    def has_test(self) -> bool:
        return (self.among, self.not_in, self.exists) != (None, None, None)


class Gauge(Lenient, frozen=True):
    """A series for the number at `path`, or for each element if that is a list or a map."""

    path: Source = ()
    labels_from_path: dict[str, Source] = {}
    value_from: Source = ()
    label_from_key: str = ""
    nil_is_zero: bool = False


class StateSet(Lenient, frozen=True):
    """A series for each text in `list`: 1 for the one that the field has, else 0."""

    path: Source = ()
    labels_from_path: dict[str, Source] = {}
    value_from: Source = ()
    label_name: str = ""
    list: tuple[str, ...] = ()


class Info(Lenient, frozen=True):
    """A series of value 1 that carries labels."""

    path: Source = ()
    labels_from_path: dict[str, Source] = {}
    label_from_key: str = ""


class Elements(Strict, frozen=True):
    path: Source = ()
    labels_from_path: dict[str, Source] = {}
    label_from_key: str = ""
    when: tuple[Condition, ...] = ()


class Count(Elements, frozen=True):
    """A gauge: the number of objects, or of elements at `path`, that have the same labels."""


class Sum(Elements, frozen=True):
    """A gauge: the sum of `valueFrom` over the objects, or elements at `path`, that have the same labels."""

    value_from: Source = ()


class Integral(Elements, frozen=True):
    """A counter that grows each second by the sum of `valueFrom`, or without it by the count."""

    value_from: Source | None = None


class Transitions(Elements, frozen=True):
    """A counter of creations, of deletions, or of the times that `valueFrom` takes a value or `when` comes to hold."""

    event: Literal["Changed", "Created", "Deleted"] = "Changed"
    key: Source | None = None
    value_from: Source | None = None
    to: tuple[str, ...] | None = None


class Start(Strict, frozen=True):
    """Reached once `when` holds and `timestamp` is set. Without `timestamp`, its time is when that was seen."""

    timestamp: Source | None = None
    when: tuple[Condition, ...] = ()


class End(Start, frozen=True):
    """Like `start`; or, with `deleted`, the object's deletion."""

    deleted: bool = False


class Duration(Elements, frozen=True, kw_only=True):
    """A histogram of the seconds from `start` to `end`."""

    start: Start
    end: End
    key: Source | None = None
    buckets: Annotated[tuple[float, ...], Meta(min_length=1, max_length=100)] = DEFAULT_BUCKETS


Rule = Gauge | StateSet | Info | Count | Sum | Transitions | Duration | Integral


class Each(Lenient, frozen=True):
    """`type` names the one other key that is read."""

    type: TypeName
    gauge: Gauge | None = None
    state_set: StateSet | None = None
    info: Info | None = None
    count: Count | None = None
    sum: Sum | None = None
    transitions: Transitions | None = None
    duration: Duration | None = None
    integral: Integral | None = None


class Metric(Lenient, frozen=True, kw_only=True):
    name: str
    help: str = ""
    each: Each
    common_labels: dict[str, str] = {}
    labels_from_path: dict[str, Source] = {}
    when: tuple[Condition, ...] = ()
    error_log_v: int = 0


class GroupVersionKind(Lenient, frozen=True, order=True):
    """`version` and `kind` may be "*". The core group, of Pods and Nodes, is ""."""

    group: str = ""
    version: str = ""
    kind: str = ""


class Resource(Lenient, frozen=True):
    group_version_kind: GroupVersionKind
    resource_plural: str = ""
    metric_name_prefix: str = "kube_customresource"
    common_labels: dict[str, str] = {}
    labels_from_path: dict[str, Source] = {}
    keep: tuple[Path, ...] = ()
    metrics: tuple[Metric, ...] = ()
    error_log_v: int = 0


class Spec(Lenient, frozen=True):
    resources: tuple[Resource, ...] = ()


class File(Lenient, frozen=True):
    """Custom metrics and sampling targets for kubefold. It extends kube-state-metrics' CustomResourceStateMetrics."""

    api_version: Any = None
    kind: Any = None
    metadata: Any = None
    spec: Spec = Spec()
    sampling: tuple[Target, ...] = ()
