"""What a system declares: its kinds, and how their objects move its metrics."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Generic, Literal, NamedTuple, TypeVar

import msgspec

from streams.api import views
from streams.api.metrics import Declaration, Join, Link, Metric, Owner, Read, Route, Row, Tally
from streams.api.storing import Store, storing

KNOWN_KINDS = Tally("known kinds")
"""Has the group `Kind.id` once the log holds a list or an object of that kind: until then, 0 is a guess."""

NOW = Tally("the log's time")
"""Its group None has one member, the time in milliseconds. It is for joins whose rows expire."""


class Facts(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """What the fold keeps of a live object. Checkpoints hold it as JSON, so: no NaN, no infinity.

    Most facts follow from the object's present state. Put what does not in a field named `memo`, as
    plain JSON: `read` gets it back with the next version, and it is the only part that a snapshot keeps.
    """


V = TypeVar("V")
F = TypeVar("F", bound=Facts)


@dataclass(slots=True)
class Context:
    """The circumstances of one change. It is reused for the next, so keep no reference to it."""

    read: Read  # of tallies fed by `holdings`; those fed by `gauges` lag behind
    find: Callable[[str, str], Any] = lambda kind_id, uid: None  # the facts of another live object
    event: Literal["ADDED", "MODIFIED", "DELETED", ""] = ""  # empty if no watch saw what happened, as in a list
    time: int = 0  # the log's time, in milliseconds
    live: int = 0  # equal and non-zero for events that one unbroken watch saw as they happened
    memo: Any = None  # of the object's previous version
    repeat: bool = False  # this very version has been read before, and `memo` is from that reading
    fields: tuple[str, ...] = ()  # those that this version holds; empty if nothing was left out
    invalid: bool = False  # `read` sets it, or calls `reject`, to have the object counted as invalid
    rejected: dict[tuple[str, str], str] = field(default_factory=dict)  # the cause, by metric and field

    def reject(self, field: str, cause: str, metric: str = "") -> None:
        """Counts the object as invalid, and has `status` and `replay` name it with this field."""
        self.invalid, self.rejected[metric, field] = True, cause


def _no_rows(*_: object) -> Iterable[Row]:
    return ()


@dataclass(frozen=True, eq=False, kw_only=True)
class Kind(Generic[V, F]):
    """One kind of object. Its functions are pure."""

    group: str
    name: str
    plural: str
    versions: tuple[str, ...]  # the best first
    requires: "Kind[Any, Any] | None" = None  # watch this kind only in a cluster that has the other

    fields: tuple[str, ...]
    """The names of the fields that the log stores. Make them with `fields.stored`."""
    per_version: bool = False  # each version of this kind is a stream of its own

    view: type[V]
    facts: type[F]
    read: Callable[[V, Context], F]

    gauges: Callable[[F], Iterable[Row]] = _no_rows
    """The rows of a live object. Run only when someone looks, so that a backlog skips the states between."""
    holdings: Callable[[F], Sequence[Row]] | None = None
    """Rows of a live object that take effect at once: integrals, sticky gauges, tallies that `counts` reads."""
    counts: Callable[[F | None, F | None, Context], Iterable[Row]] = _no_rows
    """The rows for a change from one state to the next. None is before creation, or after deletion."""
    owns: Callable[[F], Sequence[tuple[Owner, tuple[str, ...]]]] | None = None
    """The owners that exist for as long as this object does, each with its label values."""
    link: Callable[[F], Link] | None = None
    """Where this object leads the counts of a `Route`."""

    @cached_property
    def id(self) -> str:
        """The kind's name in the log."""
        version = self.versions[0] if self.per_version else ""
        return "/".join(filter(None, (self.group, version, self.name)))

    @cached_property
    def store(self) -> Store:
        """Gives what the log stores of an object, and may change its argument."""
        return storing(self.fields)

    @cached_property
    def decode(self) -> Callable[[msgspec.Raw], V]:
        return views.decoder(self.view).decode

    @cached_property
    def memo_type(self) -> Any:
        """None if the facts have no memo."""
        return next((each.type for each in msgspec.structs.fields(self.facts) if each.name == "memo"), None)


AnyKind = Kind[Any, Any]


class Guest(NamedTuple):
    """The configured metrics on one version of a kind that a system logs. They read that system's records."""

    host: AnyKind
    kind: AnyKind  # as the system `custom` would log it
    system: "System"  # `custom`, which declares the metrics
    label: str  # names the kind in the metrics of health

    @property
    def id(self) -> str:
        return self.kind.id


@dataclass(eq=False, kw_only=True)
class System:
    """Kinds that are folded together, in one order. Subclass it if kinds or metrics appear at run time."""

    name: str
    table: str  # the name of the Faust table that holds its state; no other system may have it
    kinds: Sequence[AnyKind]
    metrics: Sequence[Metric]
    joins: Sequence[Join] = ()
    owners: Sequence[Owner] = ()
    routes: Sequence[Route] = ()
    guests: Sequence[Guest] = ()  # `Rules` fills these in from the configuration
    opt_in: bool = False  # watched only when `--systems` names it
    wildcard_groups: Sequence[str] = ()  # API groups in which `match` finds more than `kinds`
    module: str = ""  # that defines it, if not `streams.systems.NAME`. Its docstring opens the system's reference.

    def __post_init__(self) -> None:
        self.module = self.module or f"streams.systems.{self.name}"

    def kind(self, kind_id: str) -> AnyKind | None:
        return next((kind for kind in self.kinds if kind.id == kind_id), None)

    def match(self, group: str, version: str, name: str) -> AnyKind | None:
        """The kind that folds objects of this type, if any."""
        for kind in self.kinds:
            if kind.group == group and kind.name == name and version in kind.versions:
                return kind
        return None

    def adopt(self, stored: Declaration) -> Metric | None:
        """The metric that continues stored series, if one still has their meaning."""
        return next((metric for metric in self.metrics if continues(metric, stored)), None)


def continues(metric: Metric, stored: Declaration) -> bool:
    return msgspec.structs.replace(metric.declaration(), help=stored.help) == stored
