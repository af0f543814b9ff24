"""A configuration as a `System`: its metric families, and a `Kind` for each kind that turns up."""

from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from typing import Any

from streams.fold import metrics
from streams.fold.metrics import Metric, Row
from streams.fold.system import AnyKind, Context, Kind, System
from streams.systems.custom import aggregates, durations, fields, model, per_object
from streams.systems.custom.definitions import ANY, Config, Definition, digest_of, matches
from streams.systems.custom.elements import test_of
from streams.systems.custom.labelling import Labeller, LabelSet, labeller
from streams.systems.custom.sheet import Draft, Sheet, Writer
from streams.systems.custom.storing import storing
from streams.systems.custom.values import NANO

Plan = tuple[list[tuple[Labeller, list[Writer]]], tuple[int, ...]]
"""The metrics that a record has the fields for, grouped by their labels of the object; and the other metrics."""


class CustomSystem(System):
    def __init__(self, config: Config) -> None:
        self.config = config
        by_name: dict[str, list[Definition]] = {}
        for definition in config.definitions:
            by_name.setdefault(definition.name, []).append(definition)
        self._families = {name: _family(each, config.helps[name]) for name, each in sorted(by_name.items())}
        self._kinds: dict[tuple[str, str, str], AnyKind | None] = {}
        named = [each for each in sorted(config.resources) if ANY not in (each.version, each.kind)]
        super().__init__(
            name="custom",
            table="custom_resources",
            kinds=[kind for each in named if (kind := self.match(each.group, each.version, each.kind))],
            metrics=list(self._families.values()),
            wildcard_groups=sorted({each.group for each in config.resources if each not in named}),
        )

    def kind(self, kind_id: str) -> AnyKind | None:
        return self.match(*split_kind_id(kind_id))

    def match(self, group: str, version: str, name: str) -> AnyKind | None:
        if (group, version, name) not in self._kinds:
            self._kinds[group, version, name] = self._make_kind(group, version, name)
        return self._kinds[group, version, name]

    def definitions(self, group: str, version: str, name: str) -> list[Definition]:
        return [each for each in self.config.definitions if matches(each.resource, group, version, name)]

    def _make_kind(self, group: str, version: str, name: str) -> AnyKind | None:
        entries = [each for pattern, each in self.config.resources.items() if matches(pattern, group, version, name)]
        if not (entries and version and name):
            return None
        definitions = self.definitions(group, version, name)
        fold = _Fold(model.GroupVersionKind(group, version, name), definitions, self._families)
        read = {fields.whole(field) for definition in definitions for field in definition.reads}
        kept = read | fields.ALWAYS_KEPT | {fields.whole(field) for entry in entries for field in entry.keep}
        return Kind(
            group=group,
            name=name,
            plural=next((entry.plural for entry in entries if entry.plural), plural_of(name)),
            versions=(version,),
            per_version=True,
            store=storing(kept),
            kept=tuple(fields.widest(kept, name)),
            view=fields.view(read),
            facts=Sheet,
            read=fold.read,
            gauges=fold.gauges,
            holdings=fold.holdings if any(isinstance(each.rule, model.Integral) for each in definitions) else None,
            counts=fold.counts,
        )


def split_kind_id(kind_id: str) -> tuple[str, str, str]:
    group, version, name = f"//{kind_id}".split("/")[-3:]
    return group, version, name


def plural_of(kind: str) -> str:
    """The usual plural. The watcher asks the API server instead."""
    name = kind.lower()
    if name.endswith("y") and not name.endswith(("ay", "ey", "oy", "uy")):
        return f"{name[:-1]}ies"
    if name.endswith(("ss", "us", "is", "as", "x", "z", "ch", "sh")):
        return f"{name}es"
    return name if name.endswith("s") else f"{name}s"


def _family(definitions: Sequence[Definition], help_text: str) -> Metric:
    name, digest = definitions[0].name, digest_of([each.digest for each in definitions])
    match rule := definitions[0].rule:
        case model.Count():
            return metrics.Gauge(name, help_text, None)
        case model.Sum():
            return metrics.Gauge(name, help_text, None, scale=NANO)
        case model.Integral():
            return metrics.Integral(name, help_text, None, scale=NANO, definition=digest)
        case model.Transitions():
            return metrics.Counter(name, help_text, None, definition=digest)
        case model.Duration():
            return metrics.Histogram(name, help_text, None, scale=1000, buckets=rule.buckets, definition=digest)
    return metrics.Reading(name, help_text, None)


def _writer(index: int, definition: Definition) -> Writer:
    match rule := definition.rule:
        case model.Gauge():
            write = per_object.gauge(index, rule)
        case model.StateSet():
            write = per_object.state_set(index, rule)
        case model.Info():
            write = per_object.info(index, rule)
        case model.Transitions():
            write = aggregates.transitions(index, rule)
        case model.Duration():
            # It applies `when` itself: its stopwatches must run whether or not that holds.
            return durations.duration(index, definition, rule)
        case _:
            write = aggregates.total(index, rule)
    if not (passes := test_of(definition.when)):
        return write

    def write_if_passing(obj: Any, base: LabelSet, draft: Draft) -> None:
        if passes(obj):
            write(obj, base, draft)

    return write_if_passing


def _counted_at(rule: model.Rule) -> str:
    if isinstance(rule, model.Duration) and rule.end.deleted:
        return "Deleted"
    return rule.event if isinstance(rule, model.Transitions) else "Changed"


class _Fold:
    """The functions of one `Kind`."""

    def __init__(
        self, kind: model.GroupVersionKind, definitions: Sequence[Definition], families: dict[str, Metric]
    ) -> None:
        self._kind = kind
        self._definitions = definitions
        self._families = [families[definition.name] for definition in definitions]
        self._counted_at = [_counted_at(definition.rule) for definition in definitions]
        self._plan = lru_cache(maxsize=64)(self._make_plan)

    def read(self, obj: Any, context: Context) -> Sheet:
        groups, unknown = self._plan(context.kept and tuple(context.kept))
        draft = Draft(context)
        for labels_of, writers in groups:
            base = labels_of(obj)
            for write in writers:
                write(obj, base, draft)
        return Sheet(tuple(draft.gauges), tuple(draft.holdings), tuple(draft.marks), unknown, tuple(draft.memo) or None)

    def gauges(self, sheet: Sheet) -> list[Row]:
        return self._rows(sheet.gauges)

    def holdings(self, sheet: Sheet) -> list[Row]:
        return self._rows(sheet.holdings)

    def counts(self, before: Sheet | None, after: Sheet | None, context: Context) -> Sequence[Row]:
        if after is None:
            return list(self._counted(before, None, ("Deleted",), context))
        if not after.marks or (before is not None and before.marks == after.marks):
            return ()
        return list(self._counted(after, before, ("Changed",) if before else ("Changed", "Created"), context))

    def _counted(
        self, sheet: Sheet | None, before: Sheet | None, events: Collection[str], context: Context
    ) -> Iterator[Row]:
        """What was unknown before may have been so already, and so counts nothing."""
        known = {mark[:2] for mark in before.marks} if before else set()
        unknown = before.unknown if before else ()
        for index, token, labels, amount in sheet.marks if sheet else ():
            if amount is None or self._counted_at[index] not in events or index in unknown or (index, token) in known:
                continue
            known.add((index, token))
            family = self._families[index]
            if "Deleted" in events and isinstance(family, metrics.Histogram):
                amount = max(context.time - amount, 0)  # The mark holds the start.
            yield family, labels, amount

    def _rows(self, flat: tuple[Any, ...]) -> list[Row]:
        families, items = self._families, iter(flat)
        return [
            (families[index], labels, float(value) if type(value) is str else value)
            for index, labels, value in zip(items, items, items, strict=True)
        ]

    def _make_plan(self, kept_names: tuple[str, ...] | None) -> Plan:
        kept = [fields.parse_field(name) for name in kept_names or ()]
        groups: dict[str, tuple[Labeller, list[Writer]]] = {}
        unknown = []
        for index, definition in enumerate(self._definitions):
            needs = map(fields.whole, definition.needs)
            if kept and not all(any(fields.covers(have, need, self._kind.kind) for have in kept) for need in needs):
                unknown.append(index)
                continue
            # Prometheus takes an empty label for none, so in a sum the two must be one series.
            keep_empty = not isinstance(definition.rule, model.Elements)
            constants = self._kind_labels(definition) | definition.common_labels
            key = digest_of([definition.labels_from_path, constants, keep_empty])
            if key not in groups:
                groups[key] = labeller(definition.labels_from_path, constants, keep_empty=keep_empty), []
            groups[key][1].append(_writer(index, definition))
        return list(groups.values()), tuple(unknown)

    def _kind_labels(self, definition: Definition) -> dict[str, str]:
        kind = self._kind
        if isinstance(definition.rule, model.Elements):
            return {"customresource_kind": kind.kind} if definition.resource.kind == ANY else {}
        return {
            "customresource_group": kind.group,
            "customresource_version": kind.version,
            "customresource_kind": kind.kind,
        }
