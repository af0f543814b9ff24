"""Metric declarations, and the rows by which folds move them.

A row is `(target, labels, amount)`. `labels` holds the label values in the declared order. A metric
declared with `labels=None` has no fixed label names, and its rows carry `label_text(...)` instead.
Amounts are integers, in units of 1/`scale`: sums of floats depend on their order, and a replay must
give the same bytes.
"""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, TypeAlias

from msgspec import Struct

Mark = Literal["exact", "derived", "sampled"]
Labels: TypeAlias = tuple[str, ...] | str


class Declaration(Struct, frozen=True, omit_defaults=True):
    """Enough of a metric's declaration to tell whether stored series still mean the same."""

    name: str
    type: str
    help: str = ""
    labels: tuple[str, ...] | None = None
    scale: int = 1
    buckets: tuple[float, ...] = ()
    definition: str = ""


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
    """For series of single objects, of which there are so many that none should have a text of its own.

    A row's labels are `(pattern, owner)`: the text is the pattern, with the owner's lines in its slots (see
    `labels.slot_after`). Many objects share a pattern, and all the series of one object share its owner.
    """


@dataclass(frozen=True, eq=False, kw_only=True)
class StickyGauge(Metric):
    """A gauge whose series stays, at 0, after its last row, until a `Forget`. For `Kind.holdings` only."""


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
class Forget:
    """A row for this, from `Kind.counts`, removes every series of `metrics` with the row's values for `labels`."""

    labels: tuple[str, ...]
    metrics: tuple[Metric, ...]


Row: TypeAlias = tuple[Metric | Tally | Forget, Any, Any]


@dataclass(frozen=True, eq=False)
class Join:
    """Gauges and readings that depend on several objects.

    `rows` runs for each group that `over` has, and again whenever something that it read has changed.
    It sees only the present state, so the order in which events came cannot matter.
    """

    over: Tally
    rows: Callable[[Any, Read], Iterable[Row]]
