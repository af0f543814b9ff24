"""The series of one engine, kept up to date row by row."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import zip_longest
from typing import Any, Literal

from streams.api import metrics
from streams.api.metrics import Declaration, Join, Labels, Metric, Route, Row, RuleError, Tally
from streams.api.system import System
from streams.engine import health, stores
from streams.engine.expiry import Expiry
from streams.engine.routes import Router
from streams.engine.stores import NEVER, AccumulatingStore, Clock, Store, TallyStore, Value

Group = tuple[Tally, Hashable]
Role = Literal["Kind.gauges", "Kind.holdings", "Kind.counts", "Join.rows"]
"""The function that gave some rows."""
Totals = tuple[Declaration, Iterable[tuple[Labels, list[int]]]]
"""Numbers that do not follow from the live objects, and so have to be stored."""

_TARGETS: dict[Role, tuple[type, ...]] = {
    "Kind.gauges": (metrics.Gauge, metrics.Reading, Tally),
    "Kind.holdings": (metrics.Gauge, metrics.Reading, Tally, metrics.StickyGauge, metrics.Integral),
    "Kind.counts": (metrics.Counter, metrics.Histogram),
    "Join.rows": (metrics.Gauge, metrics.Reading),
}
_NO_MEMBERS: Mapping[Any, int] = {}


class _OnDemand(dict[Any, Any]):
    """Sampled and configured metrics appear at run time, so each store is made on first use."""

    def __init__(self, make: Callable[[Any], Any]) -> None:
        self._make = make

    def __missing__(self, key: Any) -> Any:
        return self.setdefault(key, self._make(key))


class SeriesSet:
    def __init__(self, system: System, failure: Row) -> None:
        """`failure` stands in for the rows of a join that raises."""
        self.clock = Clock()
        self.expiries = {owner: Expiry(owner, self.clock) for owner in system.owners}
        self.routers = {route: Router(route, self.clock) for route in system.routes}
        self._system, self._failure = system, failure
        self._stores = _OnDemand(self._new_store)
        self._stores_for = {role: _OnDemand(partial(self._store_in_role, role)) for role in _TARGETS}
        self._joined: dict[tuple[Join, Hashable], tuple[list[Row], set[Group]]] = {}
        self._readers: dict[Group, set[tuple[Join, Hashable]]] = defaultdict(set)
        self._drained_at = 0

    def add(self, role: Role, rows: Iterable[Row]) -> None:
        store_of, row = self._stores_for[role], None
        try:
            for row in rows:
                target, labels, amount = row
                store_of[target].add(labels, amount)
        except (TypeError, ValueError) as error:
            raise _bad_row(role, row, error) from error

    def replace(self, role: Role, old: Sequence[Row], new: Sequence[Row]) -> None:
        """Rows that stay in their place are left alone, so that their series are not published again."""
        if not old:
            self.add(role, new)
            return
        store_of, now = self._stores_for[role], None
        try:
            for was, now in zip_longest(old, new):
                if was != now:
                    if was:
                        store_of[was[0]].remove(was[1], was[2])
                    if now:
                        target, labels, amount = now
                        store_of[target].add(labels, amount)
        except (TypeError, ValueError) as error:
            raise _bad_row(role, now, error) from error

    def routed(self, rows: Iterable[Row]) -> Iterable[Row]:
        """With each row of a `Route` replaced by those of its metric, as far as the links are known."""
        if not self.routers:
            return rows
        found: list[Row] = []
        for row in rows:
            if type(row[0]) is Route:
                found += self.routers[row[0]].count(row[1][0], row[1][1:], row[2])
            else:
                found.append(row)
        return found

    def expire(self) -> None:
        """Call it once the clock has reached its alarm."""
        self.clock.alarm = NEVER
        for expiry in self.expiries.values():
            expiry.expire()
        for router in self.routers.values():
            self.add("Kind.counts", router.expire())

    def read(self, tally: Tally, group: Hashable) -> Mapping[Any, int]:
        members: Mapping[Any, int] = self._stores[tally].groups.get(group, _NO_MEMBERS)
        return members

    def settle(self) -> None:
        """Run again each join that has read something that has changed."""
        stale: set[tuple[Join, Hashable]] = set()
        for tally, store in self._stores.items():
            if isinstance(store, TallyStore):
                joins = [join for join in self._system.joins if join.over is tally]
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

    def totals(self) -> Iterator[Totals]:
        yield from ((store.metric.declaration(), store.dump()) for store in self._accumulating())
        yield from ((declaration, each.dump()) for declaration, each in self._memories().items())

    def load(self, stored: Declaration, series: Iterable[tuple[Labels, list[int]]]) -> bool:
        """Call it after the live objects have added their rows. False if nothing has the meaning of `stored`."""
        metric = health.ACCUMULATING.get(stored.name) or self._system.adopt(stored)
        target = self._stores[metric] if metric else self._memories().get(stored)
        if not isinstance(target, AccumulatingStore | Expiry | Router):
            return False
        for labels, numbers in series:
            target.load(labels, numbers)
        return True

    def forget_totals(self) -> None:
        for store in self._accumulating():
            for labels in list(store.cells):
                store.forget(labels)
        for each in self._memories().values():
            each.clear()

    def _memories(self) -> dict[Declaration, Expiry | Router]:
        """What is stored besides the series."""
        return {
            **{Declaration(owner.name, "expiry", labels=owner.labels): each for owner, each in self.expiries.items()},
            **{Declaration(f"route to {route.metric.name}", "route"): each for route, each in self.routers.items()},
        }

    def _accumulating(self) -> list[AccumulatingStore]:
        return [store for store in self._stores.values() if isinstance(store, AccumulatingStore)]

    def _store_in_role(self, role: Role, target: Metric | Tally) -> Any:
        if not isinstance(target, _TARGETS[role]):
            right = " or ".join(each for each, types in _TARGETS.items() if isinstance(target, types))
            if not right:
                raise TypeError("a row starts with a metric or a tally")
            raise RuleError(f"{role} gave a row of {target.name}, a {type(target).__name__}: that belongs in {right}")
        return self._stores[target]

    def _new_store(self, target: Metric | Tally) -> Any:
        if isinstance(target, Tally):
            return TallyStore()
        is_declared = target in health.ALL or target in self._system.metrics
        if not (is_declared or self._system.adopt(target.declaration())):
            raise RuleError(f"{target.name} has rows, but is not in the `metrics` of the system {self._system.name}")
        store = stores.store_for(target, self.clock)
        if isinstance(store, AccumulatingStore):
            owned = [expiry for owner, expiry in self.expiries.items() if target in owner.metrics]
            store.listeners = [expiry.note_series for expiry in owned]
        return store

    def _rejoin(self, key: tuple[Join, Hashable]) -> None:
        join, group = key
        old_rows, old_groups = self._joined.pop(key, ([], set()))
        rows: list[Row] = []
        groups: set[Group] = set()

        def read(tally: Tally, group: Hashable) -> Mapping[Any, int]:
            groups.add((tally, group))
            return self.read(tally, group)

        if read(join.over, group):
            rows = rows_or(self._failure, join.rows, group, read)
            self._joined[key] = rows, groups
        else:
            groups.clear()
        self.replace("Join.rows", old_rows, rows)
        for gained in groups - old_groups:
            self._readers[gained].add(key)
        for lost in old_groups - groups:
            self._readers[lost].discard(key)
            if not self._readers[lost]:
                del self._readers[lost]


def rows_or(failure: Row, function: Callable[..., Iterable[Row]], *arguments: object) -> list[Row]:
    """Gauges are worked out whenever someone looks, so a failure must show in a way that does not depend on when."""
    try:
        return list(function(*arguments))
    except Exception as error:
        health.report(error)
        return [failure]


def _bad_row(role: Role, row: Any, error: Exception) -> RuleError:
    shown = (getattr(row[0], "name", row[0]), *row[1:]) if type(row) is tuple and row else row
    match row:
        case (Metric() as metric, tuple(), float()) if not isinstance(metric, metrics.Reading):
            cause = "round the amount, and to keep its fraction give the metric a `scale`"
        case _:
            cause = str(error)
    return RuleError(f"{role} gave {shown!r}, which is not (metric, tuple of labels, integer): {cause}")
