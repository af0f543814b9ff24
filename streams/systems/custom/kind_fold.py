"""The metrics of one configured kind, compiled into the functions of a `Kind`."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from streams.api import fields, metrics
from streams.api.metrics import Metric, Row
from streams.api.system import Context
from streams.systems.custom import aggregates, durations, model, per_object
from streams.systems.custom.definitions import ANY, Definition, digest_of
from streams.systems.custom.elements import test_of
from streams.systems.custom.facts import CustomFacts, Draft, Writer
from streams.systems.custom.labelling import Labeller, LabelSet, labeller
from streams.systems.custom.owners import KIND_LABELS, Owning
from streams.systems.custom.reading import Reader, Scope


class _Group(NamedTuple):
    """Metrics that take the same labels from the object as a whole."""

    labels_of: Labeller
    owning: Owning | None
    writers: list[Writer]


Plan = tuple[list[_Group], tuple[int, ...]]
"""The metrics that a record has the fields for; and the other metrics."""


def _writer(index: int, definition: Definition, reader: Reader) -> Writer:
    match rule := definition.rule:
        case model.Gauge():
            write = _with_late_labels(per_object.gauge(index, rule, reader), definition, reader)
        case model.StateSet():
            write = _with_late_labels(per_object.state_set(index, rule, reader), definition, reader)
        case model.Info():
            write = _with_late_labels(per_object.info(index, rule, reader), definition, reader)
        case model.Transitions():
            write = aggregates.transitions(index, definition, rule, reader)
        case model.Duration():
            # It applies `when` itself: its stopwatches must run whether or not that holds.
            return durations.duration(index, definition, rule, reader)
        case _:
            write = aggregates.total(index, definition, rule, reader)
    if not (passes := test_of(definition.when, reader)):
        return write

    def write_if_passing(obj: Any, base: LabelSet, draft: Draft) -> None:
        if passes(obj):
            write(obj, base, draft)

    return write_if_passing


def _with_late_labels(write: Writer, definition: Definition, reader: Reader) -> Writer:
    if not definition.late_labels:
        return write
    labels_of = labeller(definition.late_labels, {}, reader, keep_empty=True)
    return lambda obj, base, draft: write(obj, base | labels_of(obj), draft)


def _counted_at(rule: model.Rule) -> str:
    if isinstance(rule, model.Duration) and rule.end.deleted:
        return "Deleted"
    return rule.event if isinstance(rule, model.Transitions) else "Changed"


class KindFold:
    """The functions of one `Kind`."""

    def __init__(
        self,
        kind: model.GroupVersionKind,
        definitions: Sequence[Definition],
        families: dict[str, Metric],
        ownings: dict[str, Owning | None],
    ) -> None:
        self._kind, self._scope = kind, Scope()
        self._definitions = definitions
        self._families = [families[definition.name] for definition in definitions]
        self._group_keys = [(digest_of(self._labelling(each)), ownings[each.name]) for each in definitions]
        owned = list(dict.fromkeys(key for key in self._group_keys if key[1]))
        self._owner_places = [owned.index(key) if key[1] else None for key in self._group_keys]
        events = list(enumerate(_counted_at(definition.rule) for definition in definitions))
        self._counted_on_change = {index for index, event in events if event == "Changed"}
        self._counted_on_creation = {index for index, event in events if event != "Deleted"}
        self._counted_on_deletion = {index for index, event in events if event == "Deleted"}
        self._plan_for = lru_cache(maxsize=64)(self._make_plan)
        self._last_plan: tuple[tuple[str, ...], Plan] = (), self._plan_for(())

    def read(self, obj: Any, context: Context) -> CustomFacts:
        kept, (groups, unknown) = self._last_plan
        if kept is not context.fields:
            groups, unknown = plan = self._plan_for(context.fields)
            self._last_plan = context.fields, plan
        self._scope.object, self._scope.context = obj, context
        draft = Draft(context)
        owners: tuple[str, ...] = ()
        for labels_of, owned, writers in groups:
            base = labels_of(obj)
            if owned:
                owners += (owned.take(base),)
            for write in writers:
                write(obj, base, draft)
        memo = tuple(draft.memo) or None
        return CustomFacts(tuple(draft.gauges), tuple(draft.marks), tuple(draft.holdings), unknown, memo, owners)

    def gauges(self, facts: CustomFacts) -> list[Row]:
        flat: tuple[Any, ...] = facts.gauges
        rows: list[Row] = []
        for at in range(0, len(flat), 3):
            index, labels, value = flat[at : at + 3]
            if (place := self._owner_places[index]) is not None:
                labels = labels, facts.owners[place]
            rows.append((self._families[index], labels, float(value) if type(value) is str else value))
        return rows

    def holdings(self, facts: CustomFacts) -> list[Row]:
        return [(self._families[index], labels, amount) for index, labels, amount in facts.holdings]

    def counts(self, before: CustomFacts | None, after: CustomFacts | None, context: Context) -> Sequence[Row]:
        if before and after:
            if before.marks == after.marks:
                return ()
            # A metric that was unknown may have had its mark already, and so counts nothing.
            marks, known, skipped = after.marks, {mark[0] for mark in before.marks}, before.unknown
            counted = self._counted_on_change
        elif after:
            marks, known, skipped, counted = after.marks, set(), (), self._counted_on_creation
        else:
            marks, known, skipped, counted = before.marks if before else (), set(), (), self._counted_on_deletion
        rows: list[Row] = []
        for token, index, labels, amount in marks:
            if token not in known and amount is not None and index in counted and index not in skipped:
                known.add(token)
                family = self._families[index]
                is_start = after is None and isinstance(family, metrics.Histogram)
                rows.append((family, labels, max(context.time - amount, 0) if is_start else amount))
        return rows

    def _make_plan(self, kept: tuple[str, ...]) -> Plan:
        groups: dict[tuple[str, Owning | None], _Group] = {}
        unknown = []
        for index, (definition, key) in enumerate(zip(self._definitions, self._group_keys, strict=True)):
            reader = Reader(definition.name, self._scope)
            if key not in groups:
                paths, constants, keep_empty = self._labelling(definition)
                groups[key] = _Group(labeller(paths, constants, reader, keep_empty=keep_empty), key[1], [])
            needs = definition.needs
            if kept and not all(any(fields.covers(have, need, self._kind.kind) for have in kept) for need in needs):
                unknown.append(index)
            else:
                groups[key].writers.append(_writer(index, definition, reader))
        return list(groups.values()), tuple(unknown)

    def _labelling(self, definition: Definition) -> tuple[dict[str, model.Source], dict[str, str], bool]:
        # Prometheus takes an empty label for none, so in a sum the two must be one series.
        keep_empty = not isinstance(definition.rule, model.Elements)
        paths = {} if definition.late_labels else definition.labels_from_path
        return paths, self._kind_labels(definition) | definition.common_labels, keep_empty

    def _kind_labels(self, definition: Definition) -> dict[str, str]:
        kind = self._kind
        if isinstance(definition.rule, model.Elements):
            return {"customresource_kind": kind.kind} if definition.resource.kind == ANY else {}
        return dict(zip(KIND_LABELS, (kind.group, kind.version, kind.kind), strict=True))
