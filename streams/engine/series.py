"""All the series of one cluster and system, kept up to date row by row."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import zip_longest
from typing import Any

from streams.api import metrics
from streams.api.metrics import Forget, Join, Labels, Metric, Row, Tally
from streams.engine import stores
from streams.engine.stores import AccumulatingStore, Clock, Store, TallyStore, Value

Group = tuple[Tally, Hashable]
_NO_MEMBERS: Mapping[Any, int] = {}


class _ForgetIndex:
    """Knows the series of each owner, so that forgetting one costs no scan of the others."""

    def __init__(self, forget: Forget) -> None:
        self._forget = forget
        self._owned: dict[Labels, set[tuple[AccumulatingStore, Labels]]] = defaultdict(set)

    def note(self, store: AccumulatingStore, labels: Labels) -> None:
        names = store.metric.labels or ()
        owner = tuple([labels[names.index(name)] for name in self._forget.labels])
        self._owned[owner].add((store, labels))

    def add(self, owner: Labels, amount: object) -> None:
        for store, labels in self._owned.pop(owner, ()):
            store.forget(labels)


class _Stores(dict[Any, Any]):
    """Makes each target's store on first use, since sampled and configured metrics appear at run time."""

    def __init__(self, clock: Clock, forgets: Sequence[Forget]) -> None:
        self._clock = clock
        self._forgets = forgets

    def __missing__(self, target: Metric | Tally | Forget) -> Any:
        store = self[target] = self._new(target)
        if isinstance(store, AccumulatingStore):
            indexes = [self[forget] for forget in self._forgets if target in forget.metrics]

            def note(labels: Labels) -> None:
                for index in indexes:
                    index.note(store, labels)

            store.on_new_series = note
        return store

    def _new(self, target: Metric | Tally | Forget) -> Any:
        match target:
            case Tally():
                return TallyStore()
            case Forget():
                return _ForgetIndex(target)
            case metrics.Reading():
                return stores.ReadingStore(target)
            case metrics.Counter():
                return stores.CounterStore(target)
            case metrics.Histogram():
                return stores.HistogramStore(target)
            case metrics.StickyGauge():
                return stores.StickyStore(target, self._clock)
            case metrics.Integral():
                return stores.IntegralStore(target, self._clock)
        return stores.GaugeStore(target)


class SeriesSet:
    def __init__(self, joins: Sequence[Join] = (), forgets: Sequence[Forget] = ()) -> None:
        self.clock = Clock()
        self._stores = _Stores(self.clock, forgets)
        self._joins = joins
        self._joined: dict[tuple[Join, Hashable], tuple[list[Row], set[Group]]] = {}
        self._readers: dict[Group, set[tuple[Join, Hashable]]] = defaultdict(set)
        self._drained_at = 0

    def add(self, rows: Iterable[Row]) -> None:
        store_of = self._stores
        for target, labels, amount in rows:
            store_of[target].add(labels, amount)

    def replace(self, old: Sequence[Row], new: Sequence[Row]) -> None:
        """Rows that stay in their place are left alone, so that their series are not published again."""
        store_of = self._stores
        if not old:
            self.add(new)
            return
        for was, now in zip_longest(old, new):
            if was != now:
                if was:
                    store_of[was[0]].remove(was[1], was[2])
                if now:
                    store_of[now[0]].add(now[1], now[2])

    def read(self, tally: Tally, group: Hashable) -> Mapping[Any, int]:
        members: Mapping[Any, int] = self._stores[tally].groups.get(group, _NO_MEMBERS)
        return members

    def settle(self) -> None:
        """Run again each join that has read something that has changed."""
        stale: set[tuple[Join, Hashable]] = set()
        for tally, store in self._stores.items():
            if isinstance(store, TallyStore):
                joins = [join for join in self._joins if join.over is tally]
                for group in store.dirty:
                    stale.update([(join, group) for join in joins], self._readers.get((tally, group), ()))
                store.dirty = set()
        for key in stale:
            self._rejoin(key)

    def joins(self) -> Iterable[tuple[list[Row], set[Group]]]:
        """The rows of each join as last settled, with the groups that it read."""
        return self._joined.values()

    def value(self, metric: Metric, labels: Labels) -> Value | None:
        store: Store = self._stores[metric]
        cell = store.cells.get(labels)
        return None if cell is None else store.value(cell)

    def series_count(self) -> int:
        return sum(len(store.cells) for store in self._stores.values() if isinstance(store, Store))

    def drain(self, *, everything: bool = False) -> Iterator[tuple[Metric, Iterable[tuple[Labels, Value | None]]]]:
        """The series that changed since the last call, with None for those that are gone. Read them at once."""
        time_passed, self._drained_at = self.clock.now != self._drained_at, self.clock.now
        for store in list(self._stores.values()):
            if not isinstance(store, Store):
                continue
            if time_passed and isinstance(store, stores.IntegralStore):
                store.mark_growing()
            dirty, store.dirty = store.dirty, {}
            if chosen := store.cells if everything else dirty:
                yield store.metric, store.series(chosen)

    def accumulating(self) -> list[AccumulatingStore]:
        return [store for store in self._stores.values() if isinstance(store, AccumulatingStore)]

    def load(self, metric: Metric, series: Iterable[tuple[Labels, list[int]]]) -> None:
        for labels, numbers in series:
            self._stores[metric].load(labels, numbers)

    def _rejoin(self, key: tuple[Join, Hashable]) -> None:
        join, group = key
        old_rows, old_groups = self._joined.pop(key, ([], set()))
        rows: list[Row] = []
        groups: set[Group] = set()

        def read(tally: Tally, group: Hashable) -> Mapping[Any, int]:
            groups.add((tally, group))
            return self.read(tally, group)

        if read(join.over, group):
            rows = list(join.rows(group, read))
            self._joined[key] = rows, groups
        else:
            groups.clear()
        self.replace(old_rows, rows)
        for gained in groups - old_groups:
            self._readers[gained].add(key)
        for lost in old_groups - groups:
            self._readers[lost].discard(key)
            if not self._readers[lost]:
                del self._readers[lost]
