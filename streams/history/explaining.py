"""The question that `explain` asks, and which part of the log it takes to answer it."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from msgspec import Struct

from streams.exposition.tables import Export
from streams.fold.state import State
from streams.history.explain import Explainer, Explanation, has_events
from streams.history.field_coverage import late_metrics
from streams.history.selector import Selector
from streams.history.timeline import until
from streams.rules import Rules
from streams.sequence.records import Record
from streams.tables.groups import FOREVER

Read = Callable[[Rules, int | None, int | None], Iterable[Record]]
"""Gives the log for these rules. A snapshot may stand for all before the first time, and it may end at the second."""


class ExplainQuestion(Struct, frozen=True):
    series: str  # a selector, as in PromQL
    at: int | None = None
    limit: int = 1000  # causes for each series; 0 for all
    prefix: str = ""
    cluster: str = ""  # empty for all


class Explanations(Struct):
    rows: list[Explanation]
    notes: list[str]


def explain(read: Read, question: ExplainQuestion, rules: Rules) -> Explanations:
    selector, at = Selector(question.series, Export(question.prefix)), question.at
    if not any(map(selector.names, rules.metrics())):
        # Asking for a per-LocalQueue family is reason enough to fold them.
        rules = replace(rules, local_queues=True)
    explainer = Explainer(selector, max(question.limit, 0) or None)
    state = State(rules.systems, explainer)
    # A gauge follows from the objects that are alive. Anything else needs the events that moved it.
    selected = list(filter(selector.names, rules.metrics()))
    state_from = (FOREVER if at is None else at) if selected and not any(map(has_events, selected)) else None
    state.fold(until(read(rules, state_from, at), at))
    notes = list(late_metrics(state))
    return Explanations(explainer.explanations(state, rules.metrics()), notes)
