"""Metric declarations, and the rows by which objects move them.

A row is `(target, labels, amount)`. `labels` is a tuple of the label values, in the declared order. A metric
declared with `labels=None` has no fixed label names, and its rows carry `labels.pack({...})` instead.
Amounts are integers, in units of 1/`scale`: sums of floats depend on their order, and a replay must
give the same bytes. A row that breaks these rules, or comes from the wrong function, raises `RuleError`.
"""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, TypeAlias

from msgspec import Struct

from streams.errors import UserError

Mark = Literal["exact", "derived", "sampled"]
Labels: TypeAlias = tuple[str, ...] | str


class RuleError(UserError):
    """A system uses this API in a way that would give wrong numbers. The message says how to mend it."""


class Declaration(Struct, frozen=True, omit_defaults=True):
    """Enough of a metric's declaration to tell whether stored series still mean the same."""

    name: str
    type: str
    help: str = ""
    labels: tuple[str, ...] | None = None
    scale: int = 1
    buckets: tuple[float, ...] = ()
    definition: str = ""

    @property
    def has_free_labels(self) -> bool:
        """A route's entries have strings for keys too, but those are no label sets."""
        return self.labels is None and self.type != "route"


@dataclass(frozen=True, eq=False)
class Metric:
    name: str
    help: str
    labels: tuple[str, ...] | None = ()
    _: KW_ONLY
    type: str = "gauge"
    mark: Mark = "exact"
    differs: str = ""  # for the reference: how the value can differ from upstream's, or from the truth
    upstream: bool = False  # the name is a controller's own, so `--prefix` applies
    constant: tuple[tuple[str, str], ...] = ()  # labels that every series has
    scale: int = 1
    definition: str = ""  # change it when the meaning changes: series in older snapshots are then left out

    def __post_init__(self) -> None:
        if isinstance(self.labels, str):
            raise RuleError(f"the labels of {self.name} must be a tuple of names: write ({self.labels!r},)")

    def declaration(self) -> Declaration:
        buckets = self.buckets if isinstance(self, Histogram) else ()
        return Declaration(self.name, self.type, self.help, self.labels, self.scale, buckets, self.definition)


@dataclass(frozen=True, eq=False, kw_only=True)
class Gauge(Metric):
    """The sum of its rows. A series lasts while it has a row, even one of amount 0."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Reading(Metric):
    """A value that is not added up, and so may be a float. Of several rows for a series, `pick` takes one."""

    pick: Callable[[Iterable[Any]], Any] = max


@dataclass(frozen=True, eq=False, kw_only=True)
class OwnedReading(Reading):
    """For series of single objects, of which there are so many that none should have a label set of its own.

    A row's labels are two packed sets, `(pattern, owner)`. Many objects share a pattern, and all the series of
    one object share its owner. A label's name must decide which of the two it is in.
    """


@dataclass(frozen=True, eq=False, kw_only=True)
class StickyGauge(Metric):
    """A gauge whose series stays, at 0, after its last row, until its `Owner` goes. For `Kind.holdings` only."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Integral(Metric):
    """A counter that grows each second by the sum of its rows. For `Kind.holdings` only."""

    type: str = "counter"


@dataclass(frozen=True, eq=False, kw_only=True)
class Counter(Metric):
    """Each row from `Kind.counts` adds its amount. An amount of None removes the series."""

    type: str = "counter"


@dataclass(frozen=True, eq=False, kw_only=True)
class Histogram(Metric):
    """Each row from `Kind.counts` is one observation. An amount of None removes the series.

    A tuple adds many at once: one count for each bucket and for +Inf (not cumulative), then their sum.
    """

    type: str = "histogram"
    buckets: tuple[float, ...]


@dataclass(frozen=True, eq=False)
class Tally:
    """Sums that are not exported, for joins to read. A row's labels are `(group, member)`, of any hashable.

    With amount 1 and an object's facts as the member, a tally is an index of objects.
    """

    name: str


Read: TypeAlias = Callable[[Tally, Hashable], Mapping[Any, int]]
"""Gives the members of one group of a tally, with their sums. Members whose sum is 0 are left out."""


@dataclass(frozen=True, eq=False)
class Owner:
    """What some counters belong to, such as a queue or a namespace. `Kind.owns` gives its values for `labels`.

    Those series of `metrics` go an hour after the owner is seen to be deleted, unless one of that name is back.
    Kinds are read in any order, so the hour lets late changes count. It also lets Prometheus see the last increase.
    """

    name: str  # Snapshots know it by this.
    labels: tuple[str, ...]
    metrics: tuple[Metric, ...]

    def __post_init__(self) -> None:
        for metric in self.metrics:
            if not set(self.labels) <= set(metric.labels or ()):
                raise RuleError(f"{metric.name} lacks a label of its owner, which has {', '.join(self.labels)}")


@dataclass(frozen=True, eq=False)
class Route:
    """Leads counts to the first label of `metric`, where only an object of another kind knows its value.

    `Kind.link` says where each source leads, as a queue leads to its cohort. `Kind.counts` counts one with the row
    `(route, (source, *other labels), its own time in milliseconds)`. Kinds are read in any order, so a count waits an
    hour for its link, and a deleted link is kept for an hour. Without `climbs`, a count that waits in vain
    gets an empty label.
    """

    metric: Counter
    climbs: bool = False  # A count also goes on from each target, by the links that were there at its time.


Link: TypeAlias = tuple[Route, str, str, int]
"""A source, its target or "" for none, and the time from which that holds, in milliseconds."""

Row: TypeAlias = tuple[Metric | Tally | Route, Any, Any]


@dataclass(frozen=True, eq=False)
class Join:
    """Gauges and readings that depend on several objects.

    `rows` runs for each group that `over` has, and again whenever something that it read has changed.
    It sees only the present state, so the order in which events came cannot matter.
    """

    over: Tally
    rows: Callable[[Any, Read], Iterable[Row]]
