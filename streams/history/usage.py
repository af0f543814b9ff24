"""Resource-hours over a window, and their cost. Sums are exact, so windows, periods and groups add up."""

from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, Any

from streams.clock import timestamp
from streams.errors import UserError
from streams.history import periods
from streams.history.grouping import SYSTEMS, checked_groups, empty_groups
from streams.history.idle import Balance
from streams.history.periods import Slice
from streams.history.prices import Prices
from streams.history.question import Answer, Question, Sql, plural
from streams.history.text import in_cluster
from streams.history.unseen import unseen
from streams.history.window import Window
from streams.tables.groups import with_groups

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_AN_HOUR = 1000 * 3_600_000  # Sums are in thousandths times milliseconds.
_SUM = "replace(sum(amount * (hi - lo))::VARCHAR, '.', '')::HUGEINT"
_USES = ("used", "idle", "borrowed")  # In SQL, `use` is a place in this tuple.

_Key = tuple[Any, ...]


class UsageQuestion(Question, frozen=True, kw_only=True):
    system: str = ""  # by default kueue, unless only another system has one of the groups
    by: tuple[str, ...] = ()
    step: str = ""
    timezone: str = "UTC"
    prices: str | None = None  # the text of a price list
    idle: bool = False

    def charged_system(self) -> str:
        return self.system or ("capsule" if "pool" in self.by else "pods" if "node" in self.by else "kueue")

    def groups(self) -> list[str]:
        return checked_groups(self.charged_system(), self.by, ("cluster", "flavor", "resource"))

    def price_list(self) -> Prices | None:
        return None if self.prices is None else Prices(self.prices, periods.zone_of(self.timezone))

    def check(self) -> None:
        super().check()
        if self.charged_system() not in SYSTEMS:
            raise UserError(f"--system takes {', '.join(SYSTEMS)}, not {self.system!r}")
        periods.check_step(self.step, self.timezone)
        self.groups()
        self.price_list()
        if self.idle and self.charged_system() == "pods":
            raise UserError("--idle needs a quota, and Pods have none: use --system kueue or capsule")
        if self.idle and self.namespace:
            raise UserError("idle quota belongs to no namespace: use --idle with --by namespace, and without -n")


def usage(db: "DuckDBPyConnection", question: UsageQuestion) -> Answer:
    question.check()
    sql, system, groups, prices = Sql(db), question.charged_system(), question.groups(), question.price_list()
    window = Window(sql, question, SYSTEMS[system].log_system)
    held = window.rows(f"(SELECT * FROM holdings WHERE system = {sql.parameter(system)})")
    queries = [with_groups(f"SELECT *, 0 AS use FROM ({window.spans(held)})", groups, sql.parameter)]
    balance = Balance(sql, window, system) if question.idle else None
    queries += [balance.spans(groups)] if balance else []

    bill = _Bill(_slices(sql, window, question, prices), prices)
    key = ", ".join(["cluster", *(f"g{index}" for index in range(len(groups))), "flavor", "resource", "use"])
    for spans in queries:
        sliced = periods.sliced(sql, spans, bill.slices)
        bill.add(sql.rows(f"SELECT slice, {_SUM}, {key} FROM ({sliced}) GROUP BY ALL ORDER BY slice, {key}"))

    names = ["period", "cluster", *groups, "flavor", "resource", "use", "hours", "cost"]
    wanted = {"period": question.step, "use": question.idle, "cost": prices}
    columns = [name for name in names if wanted.get(name, True)]
    answer = Answer(columns, bill.rows(columns), currency=prices.currency if prices else "")
    _qualify(answer, sql, window, question, held)
    answer.notes += [*(balance.notes() if balance else ()), *bill.notes()]
    return answer


def _slices(sql: Sql, window: Window, question: UsageQuestion, prices: Prices | None) -> list[Slice]:
    lo = min(map(window.lo, window.lives), default=0)
    hi = max(map(window.hi, window.lives), default=0)
    if question.step and not lo:
        starts = "SELECT since FROM holdings UNION ALL SELECT since FROM quotas"
        lo = sql.value(f"SELECT coalesce(epoch_ms(min(since)), {hi}) FROM ({starts})")
    return periods.slices(lo, hi, question.step, question.timezone, prices.changes() if prices else ())


class _Bill:
    """Within a slice of time, both the period and every price are the same."""

    def __init__(self, slices: list[Slice], prices: Prices | None) -> None:
        self.slices = slices
        self._per_hour = cache(prices.per_hour) if prices else None
        self._cost_scale = _AN_HOUR * (prices.scale if prices else 1)
        self._sums: dict[_Key, int] = {}
        self._costs: dict[_Key, int] = {}
        self._unpriced: set[tuple[str, str]] = set()

    def add(self, sums: list[tuple[Any, ...]]) -> None:
        """Each is a slice's place, a sum, and then the cluster, the groups, flavor, resource and the place of a use."""
        for row in sums:
            part, total = self.slices[row[0]], row[1]
            key = (part.period, *row[2:])
            self._sums[key] = self._sums.get(key, 0) + total
            if self._per_hour:
                flavor, resource = row[-3:-1]
                if (price := self._per_hour(resource, flavor, part.lo)) is None:
                    self._unpriced.add((resource, flavor))
                else:
                    self._costs[key] = self._costs.get(key, 0) + price * total

    def rows(self, columns: list[str]) -> list[dict[str, Any]]:
        rows, has_use, start = [], "use" in columns, 0 if "period" in columns else 1
        for key in sorted(self._sums):
            row: dict[str, Any] = dict(zip(columns, key[start:-1], strict=False))
            if has_use:
                row["use"] = _USES[key[-1]]
            row["hours"] = self._sums[key] / _AN_HOUR
            if self._per_hour:
                row["cost"] = self._costs[key] / self._cost_scale if key in self._costs else None
            rows.append(row)
        return rows

    def notes(self) -> list[str]:
        names = [f"{resource} ({flavor})" if flavor else resource for resource, flavor in sorted(self._unpriced)]
        return [f"the cost leaves out hours for which there is no price: {', '.join(names)}"] if names else []


def _qualify(answer: Answer, sql: Sql, window: Window, question: UsageQuestion, held: str) -> None:
    """Say what the rows cannot show."""
    system = question.charged_system()
    kind = SYSTEMS[system].kind
    kinds = (kind, "ClusterQueue", "Cohort") if question.idle else (kind,)
    answer.findings += [*window.outside(), *window.gaps(kinds)]
    notes = answer.notes
    notes += [f"{each}; those with no time of their own are charged late" for each in window.gaps(kinds, "delays")]
    if absence := window.absence():
        others = [f"--system {name}" for name, each in SYSTEMS.items() if each.log_system in window.systems()]
        notes.append(f"{absence}: try {' or '.join(others)}" if others else absence)
    if system == "capsule":
        notes += ["a dump shows only the claims that pools had when it was taken" for _ in window.dump_notes("")]
    else:
        notes += window.dump_notes(f"{kind}s")
    for life in window.undated_ends():
        running = f"SELECT count(DISTINCT (namespace, name)) FROM ({held}) WHERE until IS NULL"
        if count := sql.value(f"{running} AND cluster = {sql.parameter(life.cluster)}"):
            notes.append(
                f"{plural(count, 'claim' if system == 'capsule' else kind)} had not ended, and "
                f"{'is' if count == 1 else 'are'} charged only up to {timestamp(life.until)}, the newest time in the "
                f"files{in_cluster(life.cluster)}: --as-of says when they were taken"
            )
    if system == "kueue":
        told = unseen(sql, window)
        answer.findings += [told.pop(what) for what in ("runs", "end") if what in told]
        notes += [*told.values(), *_dispatched(sql, window)]
    notes += empty_groups(sql, system, question.groups(), answer.rows)


def _dispatched(sql: Sql, window: Window) -> Iterator[str]:
    sums = sql.rows(f"SELECT cluster, resource, {_SUM} FROM ({window.spans(window.rows('dispatched'))}) GROUP BY ALL")
    for cluster in sorted({cluster for cluster, _, _ in sums}):
        hours = [f"{total / _AN_HOUR:.3f} hours of {name}" for each, name, total in sorted(sums) if each == cluster]
        yield (
            f"left out {', '.join(hours)} that a MultiKueue manager reserved{in_cluster(cluster)}: "
            "those jobs are charged in the clusters where they ran"
        )
