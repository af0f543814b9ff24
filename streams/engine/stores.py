"""The series of one metric: one class for each kind of declaration."""

from bisect import bisect_left
from collections import Counter as Multiset
from collections.abc import Callable, Hashable, Iterable, Iterator, MutableMapping
from operator import index
from typing import Any, NamedTuple

from streams.api import metrics
from streams.api.labels import SEPARATOR
from streams.api.metrics import Histogram, Labels, Metric, OwnedReading, Reading, RuleError


class Distribution(NamedTuple):
    counts: list[int]  # for each bucket and +Inf; not cumulative
    sum: int | float


Value = float | Distribution
NEVER = 1 << 62
_TEXT = frozenset({str})


def _scaled(amount: int, scale: int) -> float:
    whole, rest = divmod(amount, scale)
    return amount / scale if rest else whole


class Clock:
    """The log's time, in milliseconds, for the stores that multiply by it."""

    __slots__ = ("alarm", "now")

    def __init__(self) -> None:
        self.now = 0
        self.alarm = NEVER  # when the next series expire


class _ByOwner(MutableMapping[Any, Any]):
    """A dict with the keys `(pattern, owner)`, that keeps no tuple for each."""

    def __init__(self) -> None:
        self._by_pattern: dict[str, dict[str, Any]] = {}
        self._size = 0  # A backlog asks for it often, and there can be a pattern for each series.

    def get(self, labels: Any, default: Any = None) -> Any:
        owners = self._by_pattern.get(labels[0])
        return owners.get(labels[1], default) if owners else default

    def __getitem__(self, labels: Any) -> Any:
        return self._by_pattern[labels[0]][labels[1]]

    def __setitem__(self, labels: Any, cell: Any) -> None:
        owners = self._by_pattern.setdefault(labels[0], {})
        self._size += labels[1] not in owners
        owners[labels[1]] = cell

    def __delitem__(self, labels: Any) -> None:
        owners = self._by_pattern[labels[0]]
        del owners[labels[1]]
        self._size -= 1
        if not owners:
            del self._by_pattern[labels[0]]

    def __iter__(self) -> Iterator[Any]:
        return ((pattern, owner) for pattern, owners in self._by_pattern.items() for owner in owners)

    def __len__(self) -> int:
        return self._size


class Store:
    """`dirty` holds the labels of every series that may have changed since it was last emptied."""

    def __init__(self, metric: Metric) -> None:
        self.metric = metric
        self.cells: MutableMapping[Labels, Any] = _ByOwner() if isinstance(metric, OwnedReading) else {}
        self.dirty: dict[Labels, Any] = {}

    def add(self, labels: Labels, amount: Any) -> None:
        raise NotImplementedError

    def remove(self, labels: Labels, amount: Any) -> None:
        raise NotImplementedError

    def check_labels(self, labels: Any) -> None:
        """Called for each new series."""
        names = self.metric.labels
        if names is None:
            packed = labels[0] if isinstance(self.metric, OwnedReading) else labels
            if type(packed) is not str or (packed and SEPARATOR not in packed):
                raise RuleError(f"{self.metric.name} declares no labels, so a row's must come from `pack`: {labels!r}")
            return
        if type(labels) is not tuple or len(labels) != len(names) or not _TEXT.issuperset(map(type, labels)):
            wanted = f"a tuple of {len(names)} strings ({', '.join(names)})"
            raise RuleError(f"the labels in a row of {self.metric.name} must be {wanted}, not {labels!r}")

    def value(self, cell: Any) -> Value:
        raise NotImplementedError

    def series(self, chosen: Iterable[Labels]) -> Iterator[tuple[Labels, Value | None]]:
        """With None for those that are gone."""
        find, value = self.cells.get, self.value
        for labels in chosen:
            cell = find(labels)
            yield labels, None if cell is None else value(cell)


class GaugeStore(Store):
    """A cell is one integer: the sum in its high bits, and the number of rows in the low 32. A pair costs double."""

    def add(self, labels: Labels, amount: int) -> None:
        cell = self.cells.get(labels, 0)
        if not cell:
            self.check_labels(labels)
        self.cells[labels] = cell + (amount << 32) + 1
        self.dirty[labels] = None

    def remove(self, labels: Labels, amount: int) -> None:
        if cell := self.cells[labels] - (amount << 32) - 1:
            self.cells[labels] = cell
        else:
            del self.cells[labels]
        self.dirty[labels] = None

    def value(self, cell: int) -> Value:
        return _scaled(cell >> 32, self.metric.scale)


class ReadingStore(Store):
    """A cell is the value itself, or a multiset in the rare case that a series has several rows."""

    metric: Reading

    def add(self, labels: Labels, amount: float) -> None:
        cell = self.cells.get(labels)
        if cell is None:
            self.check_labels(labels)
            self.cells[labels] = amount + 0  # Adding fails for anything but a number.
        else:
            if type(cell) is not Multiset:
                cell = self.cells[labels] = Multiset([_findable(cell)])
            cell[_findable(amount)] += 1
        self.dirty[labels] = None

    def remove(self, labels: Labels, amount: float) -> None:
        cell = self.cells[labels]
        if type(cell) is Multiset:
            cell[key := _findable(amount)] -= 1
            if not cell[key]:
                del cell[key]
        if type(cell) is not Multiset or not cell:
            del self.cells[labels]
        self.dirty[labels] = None

    def value(self, cell: Any) -> Value:
        if type(cell) is Multiset:
            cell = self.metric.pick([value for value in cell if value is not _NAN] or [_NAN])
        return _scaled(cell, self.metric.scale) if type(cell) is int else cell


_NAN = float("nan")


def _findable(value: float) -> float:
    """NaN is unequal to itself, so a dict finds it only by identity."""
    return value if value == value else _NAN


class AccumulatingStore(Store):
    """Series with a past: they cannot be recomputed from the live objects, so checkpoints hold them.

    `dirty` also gives each living series' cell, so that a row costs one look-up and not two.
    """

    def __init__(self, metric: Metric) -> None:
        super().__init__(metric)
        self.listeners: list[Callable[[AccumulatingStore, Labels], None]] = []  # of new series

    def forget(self, labels: Labels) -> None:
        self.cells.pop(labels, None)
        self.dirty[labels] = None

    def dump(self) -> Iterator[tuple[Labels, list[int]]]:
        return iter(self.cells.items())

    def load(self, labels: Labels, numbers: list[int]) -> None:
        if len(numbers) != self.width:
            raise ValueError(f"a stored series of {self.metric.name} has {len(numbers)} numbers")
        self._cell(labels)[:] = numbers

    def _cell(self, labels: Labels) -> list[int]:
        cell: list[int] | None = self.cells.get(labels)
        if cell is None:
            self.check_labels(labels)
            cell = self.cells[labels] = [0] * self.width
            self._announce(labels)
        self.dirty[labels] = cell
        return cell

    def _announce(self, labels: Labels) -> None:
        for listener in self.listeners:
            listener(self, labels)

    width = 1


class CounterStore(AccumulatingStore):
    def add(self, labels: Labels, amount: int | None) -> None:
        if amount is None:
            self.forget(labels)
        else:
            (self.dirty.get(labels) or self._cell(labels))[0] += index(amount)

    def value(self, cell: list[int]) -> Value:
        return _scaled(cell[0], self.metric.scale)


class HistogramStore(AccumulatingStore):
    def __init__(self, metric: Histogram) -> None:
        super().__init__(metric)
        self._bounds = [round(bound * metric.scale, 6) for bound in metric.buckets]
        self.width = len(metric.buckets) + 2

    def add(self, labels: Labels, amount: int | tuple[int, ...] | None) -> None:
        if isinstance(amount, int):
            cell = self.dirty.get(labels) or self._cell(labels)
            cell[bisect_left(self._bounds, amount)] += 1
            cell[-1] += amount
        elif amount is None:
            self.forget(labels)
        else:
            cell = self._cell(labels)
            cell[:] = [old + new for old, new in zip(cell, amount, strict=True)]

    def value(self, cell: list[int]) -> Value:
        return Distribution(cell[:-1], _scaled(cell[-1], self.metric.scale))


_ROWS, _SUM, _KEPT, _OFFSET = range(4)


class StickyStore(AccumulatingStore):
    """A series that is forgotten while it still has rows goes with the last of them."""

    width = 4

    def __init__(self, metric: Metric, clock: Clock) -> None:
        super().__init__(metric)
        self._clock = clock

    def add(self, labels: Labels, amount: int) -> None:
        cell = self.dirty.get(labels) or self._cell(labels)
        cell[_ROWS] += 1
        cell[_SUM] += index(amount)
        cell[_OFFSET] -= amount * self._clock.now
        if not cell[_KEPT]:
            cell[_KEPT] = 1
            self._announce(labels)

    def remove(self, labels: Labels, amount: int) -> None:
        cell = self.dirty.get(labels) or self._cell(labels)
        cell[_ROWS] -= 1
        cell[_SUM] -= amount
        cell[_OFFSET] += amount * self._clock.now
        if not cell[_ROWS] and not cell[_KEPT]:
            super().forget(labels)

    def forget(self, labels: Labels) -> None:
        cell = self.cells.get(labels)
        if cell and cell[_ROWS]:
            cell[_KEPT] = 0
        else:
            super().forget(labels)

    def value(self, cell: list[int]) -> Value:
        return _scaled(cell[_SUM], self.metric.scale)

    def dump(self) -> Iterator[tuple[Labels, list[int]]]:
        return ((labels, [cell[_KEPT], self._area(cell)]) for labels, cell in self.cells.items())

    def load(self, labels: Labels, numbers: list[int]) -> None:
        """Call it after the live objects have added their rows."""
        kept, area = numbers
        cell = self._cell(labels)
        cell[_KEPT], cell[_OFFSET] = kept, area - cell[_SUM] * self._clock.now

    def _area(self, cell: list[int]) -> int:
        """The sum's integral up to now. It is linear in time, so passing time costs nothing."""
        return cell[_OFFSET] + cell[_SUM] * self._clock.now


class IntegralStore(StickyStore):
    def value(self, cell: list[int]) -> Value:
        return _scaled(self._area(cell), self.metric.scale * 1000)

    def mark_growing(self) -> None:
        self.dirty.update({labels: cell for labels, cell in self.cells.items() if cell[_SUM]})


class TallyStore:
    def __init__(self) -> None:
        self.groups: dict[Hashable, dict[Hashable, int]] = {}
        self.dirty: set[Hashable] = set()

    def add(self, labels: tuple[Hashable, Hashable], amount: int) -> None:
        group, member = labels
        members = self.groups.get(group)
        if members is None:
            members = self.groups[group] = {}
        if total := members.get(member, 0) + amount:
            members[member] = total
        else:
            members.pop(member, None)
            if not members:
                del self.groups[group]
        self.dirty.add(group)

    def remove(self, labels: tuple[Hashable, Hashable], amount: int) -> None:
        self.add(labels, -amount)


def store_for(metric: Metric, clock: Clock) -> Store:
    match metric:
        case metrics.Reading():
            return ReadingStore(metric)
        case metrics.Counter():
            return CounterStore(metric)
        case metrics.Histogram():
            return HistogramStore(metric)
        case metrics.StickyGauge():
            return StickyStore(metric, clock)
        case metrics.Integral():
            return IntegralStore(metric, clock)
    return GaugeStore(metric)
