"""Why a series has its value: the objects that make it up, or the events that moved it."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from streams.api.metrics import Counter, Histogram, Integral, Labels, Metric, Reading, Row, Tally
from streams.api.system import AnyKind
from streams.engine import health
from streams.engine.engine import Engine
from streams.engine.objects import Transition
from streams.engine.series import Group
from streams.engine.stores import NEVER, Distribution
from streams.exposition.lines import label_set, number
from streams.exposition.series import form_of
from streams.fold.shard import Observer, Shard
from streams.fold.state import Changed, State
from streams.history.billed import BILLED, BilledSpans, Span
from streams.history.selector import Selector
from streams.history.timeline import timestamp
from streams.history.what_if import Effect, WhatIf, groups_read
from streams.sequence.changes import Change, Gap

Series = tuple[Metric, Labels]


class Cause(NamedTuple):
    time: str
    amount: str
    subject: str
    note: str = ""


class Explanation(NamedTuple):
    series: str
    value: str
    causes: list[Cause]


@dataclass
class _Past:
    """The latest events of one series."""

    latest: deque[Cause]
    count: int = 0
    total: int = 0  # of all events, in the metric's units, or of a histogram in observations

    def add(self, cause: Cause, amount: int) -> None:
        self.latest.append(cause)
        self.count += 1
        self.total += amount


def has_events(metric: Metric) -> bool:
    """Whether it is explained by what happened, rather than by the objects that are alive."""
    return isinstance(metric, Counter | Histogram | Integral) or metric in (health.GAPS, health.MALFORMED)


class Explainer(Observer):
    def __init__(self, selector: Selector, limit: int | None) -> None:
        self._selector, self._limit = selector, limit
        self._pasts: dict[Engine, dict[Series, _Past]] = defaultdict(dict)
        # What each live object adds to the selected integrals each second, and since when.
        self._held: dict[Engine, dict[str, dict[Series, tuple[int, int]]]] = defaultdict(dict)
        self._billed: dict[Engine, BilledSpans] = {}
        self._alarms: dict[Engine, int] = {}

    def folded(self, shard: Shard, engine: Engine, transition: Transition) -> None:
        self._drop_expired(engine)
        subject = _subject(transition.kind, transition.change.name)
        if transition.kind.holdings:
            self._hold(shard, engine, transition, subject)
        for target, labels, amount in transition.rows:
            if isinstance(target, Metric) and self._selects(shard, target, labels):
                if amount is None:
                    self._pasts[engine].pop((target, labels), None)
                else:
                    self._count(engine, (target, labels), amount, subject)

    def sequenced(self, shard: Shard, item: Change | Gap) -> None:
        for engine in shard.engines.values():
            self._drop_expired(engine)
        if isinstance(item, Gap):
            labels = (item.system, item.resource, item.scope)
            if self._selects(shard, health.GAPS, labels):
                self._count(shard.engine, (health.GAPS, labels), 1, f"listed again after {timestamp(item.since)}")
        elif (metric := BILLED.get(item.system)) and self._selector.names(metric) and metric in shard.system.metrics:
            if shard.engine not in self._billed:
                self._billed[shard.engine] = BilledSpans(item.cluster, item.system)
            for span in self._billed[shard.engine].add(item):
                if self._selects(shard, metric, span.labels):
                    self._add_span(shard.engine, metric, span)

    def explanations(self, state: State, known: Iterable[Metric]) -> list[Explanation]:
        """Call it once, after the fold."""
        served = {(shard.system.name, shard.cluster, engine.id) for shard, engine in state.engines()}
        changes = [
            change._replace(series=list(change.series))
            for change in state.changes(everything=True)
            if change.metric not in (health.IN_CUSTOM, health.LATEST_INVALID)
            and (not change.guest or (change.system, change.cluster, change.guest) in served)
        ]
        self._selector.check([*known, *(change.metric for change in changes)])
        found = [
            each for change in changes if self._selector.names(change.metric) for each in self._explain(state, change)
        ]
        return sorted(found)

    def _selects(self, shard: Shard, target: Any, labels: Labels) -> bool:
        return self._selector.names(target) and self._selector.selects(target, labels, shard.cluster)

    def _past(self, engine: Engine, series: Series) -> _Past:
        pasts = self._pasts[engine]
        return pasts.get(series) or pasts.setdefault(series, _Past(deque(maxlen=self._limit)))

    def _count(self, engine: Engine, series: Series, amount: Any, subject: str) -> None:
        metric = series[0]
        if isinstance(amount, tuple):
            count, text = sum(amount[:-1]), _tally(sum(amount[:-1]), amount[-1] / metric.scale)
        elif isinstance(metric, Histogram):
            count, text = 1, number(amount / metric.scale)
        else:
            count, text = amount, _signed(amount / metric.scale)
        if count:
            self._past(engine, series).add(Cause(timestamp(engine.series.clock.now), text, subject), count)

    def _hold(self, shard: Shard, engine: Engine, transition: Transition, subject: str) -> None:
        rates: dict[Series, int] = defaultdict(int)
        if transition.after is not None and transition.kind.holdings:
            billed = BILLED.get(shard.system.name)
            for target, labels, amount in transition.kind.holdings(transition.after):
                if isinstance(target, Integral) and target is not billed and self._selects(shard, target, labels):
                    rates[target, labels] += amount
        before = self._held[engine].pop(subject, {})
        for series, (rate, since) in before.items():
            if rates.get(series) != rate:
                self._add_span(engine, series[0], Span(series[1], subject, rate, since, shard.now))
        self._drop_gone(engine, before)
        if rates:
            kept = {series: held for series, held in before.items() if held[0] == rates.get(series)}
            self._held[engine][subject] = {each: kept.get(each, (rate, shard.now)) for each, rate in rates.items()}

    def _add_span(self, engine: Engine, metric: Metric, span: Span) -> None:
        labels, subject, rate, since, until = span
        elapsed = max((engine.series.clock.now if until is None else until) - since, 0)
        if rate:
            note = f"held {number(rate / metric.scale)} for {number(elapsed / 1000)} s{' so far' * (until is None)}"
            cause = Cause(timestamp(since), _signed(rate * elapsed / (metric.scale * 1000)), subject, note)
            self._past(engine, (metric, labels)).add(cause, rate * elapsed)

    def _drop_expired(self, engine: Engine) -> None:
        """Series expire only when the clock reaches its alarm. One that comes back later starts from nothing."""
        if engine.series.clock.now >= self._alarms.get(engine, NEVER):
            self._drop_gone(engine, list(self._pasts[engine]))
        self._alarms[engine] = engine.series.clock.alarm

    def _drop_gone(self, engine: Engine, candidates: Iterable[Series]) -> None:
        for series in candidates:
            if engine.series.value(*series) is None:
                self._pasts[engine].pop(series, None)

    def _explain(self, state: State, change: Changed) -> Iterator[Explanation]:
        metric, cluster = change.metric, change.cluster
        values = {labels: value for labels, value in change.series if self._selector.selects(metric, labels, cluster)}
        causes: dict[Labels, list[Cause]]
        if metric is health.MALFORMED:
            causes = {labels: _damage(state, change.system, int(labels[1])) for labels in values}
        elif has_events(metric):
            causes = self._events(state.shard(change.system, cluster).engines[change.guest], metric, values)
        else:
            causes = _makers(state.shard(change.system, cluster).engines[change.guest], metric, values, self._limit)
        for labels, value in values.items():
            inside = label_set(form_of(metric, cluster), labels)
            series = self._selector.served_name(metric) + (f"{{{inside}}}" if inside else "")
            text = _tally(sum(value.counts), value.sum) if isinstance(value, Distribution) else number(value)
            own = "it follows from the watcher's heartbeats" if metric in health.METRICS else "no object adds to it"
            yield Explanation(series, text, causes.get(labels) or [Cause("", "", own)])

    def _events(self, engine: Engine, metric: Metric, values: dict[Labels, Any]) -> dict[Labels, list[Cause]]:
        for subject, held in self._held[engine].items():
            for series, (rate, since) in held.items():
                if series[0] is metric:
                    self._add_span(engine, metric, Span(series[1], subject, rate, since, None))
        rest = "from before the log was trimmed"
        if metric in BILLED.values() and engine in self._billed:
            rest += ", or because the counter goes by times of receipt"
            for span in self._billed[engine].open():
                self._add_span(engine, metric, span)
        causes = {}
        scale = 1 if isinstance(metric, Histogram) else metric.scale * (1000 if isinstance(metric, Integral) else 1)
        for labels, value in values.items():
            past, earlier = self._past(engine, (metric, labels)), []
            whole = sum(value.counts) if isinstance(value, Distribution) else value
            if (carried := whole - past.total / scale) > abs(whole) * 1e-12:
                earlier.append(Cause("", _signed(round(carried, 9)), rest))
            if more := past.count - len(past.latest):
                earlier.append(Cause("", "", f"{more} earlier: --limit 0 shows all"))
            causes[labels] = [*earlier, *sorted(past.latest, key=lambda cause: cause.time.rstrip("Z"))]
        return causes


def _makers(engine: Engine, metric: Metric, values: dict[Labels, Any], limit: int | None) -> dict[Labels, list[Cause]]:
    """The live objects behind a gauge: those with rows in it, and those that its joins depend on."""
    joined = groups_read(engine.series, metric, values)
    feeders: dict[Group, dict[str, list[Row]]] = {group: {} for groups in joined for group in groups}
    causes: dict[Labels, list[Cause]] = defaultdict(list)
    for subject, rows in _live_rows(engine):
        amounts: dict[Labels, list[Any]] = defaultdict(list)
        tallied: list[Row] = []
        for row in rows:
            target, labels, amount = row
            if target is metric and labels in values:
                amounts[labels].append(amount)
            elif isinstance(target, Tally):
                tallied.append(row)
                if (target, labels[0]) in feeders:
                    feeders[target, labels[0]][subject] = tallied
        for labels, each in amounts.items():
            causes[labels].append(Cause("", _share(metric, each), subject))
    what_if = WhatIf(engine.series, metric, values, limit)
    for groups, series in joined.items():
        feeding = {subject: rows for group in groups for subject, rows in feeders[group].items()}
        what_if.examine(sorted(feeding.items()), series)
    for labels, effects in what_if.effects.items():
        subjects = {effect.subject for effect in effects}
        direct = [cause for cause in causes[labels] if cause.amount != "+0" or cause.subject not in subjects]
        causes[labels] = direct + [_effect(metric, values[labels], effect) for effect in effects]
    for listed in causes.values():
        listed.sort(key=lambda cause: cause.subject)
        if limit and len(listed) > limit:
            listed[limit:] = [Cause("", "", "and more: --limit 0 shows all")]
    return causes


def _effect(metric: Metric, value: float, effect: Effect) -> Cause:
    without = "without it" if effect.alone else "without it and others like it"
    if effect.without is None:
        return Cause("", "", effect.subject, f"{without} there is no such series")
    # A queue takes the whole value with it, but is no share of it.
    if effect.alone and effect.without and "timestamp" not in metric.name:
        return Cause("", _signed(round(value - effect.without, 9)), effect.subject)
    return Cause("", "", effect.subject, f"{without} the value is {number(effect.without)}")


def _live_rows(engine: Engine) -> Iterator[tuple[str, list[Row]]]:
    for objects in filter(None, engine.objects.values()):
        kind = objects.kind
        for name, facts in objects.facts.items():
            yield _subject(kind, name), [*objects.gauges(facts), *(kind.holdings(facts) if kind.holdings else ())]


def _damage(state: State, system: str, partition: int) -> list[Cause]:
    return [Cause("", "+1", f"offset {offset}", cause) for offset, cause in state.damage[system, partition].places]


def _share(metric: Metric, amounts: list[Any]) -> str:
    if isinstance(metric, Reading):
        amount = metric.pick(amounts)
        return number(amount / metric.scale if type(amount) is int else amount)
    return _signed(sum(amounts) / metric.scale)


def _subject(kind: AnyKind, name: str) -> str:
    return f"{kind.name.rpartition('/')[2]} {name}"


def _signed(amount: float) -> str:
    return ("+" if amount >= 0 else "") + number(amount)


def _tally(count: int, total: float) -> str:
    return f"count={count} sum={number(total)}"
