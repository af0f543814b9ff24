"""A configuration as a `System`: its metric families, and a `Kind` for each kind that turns up."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from streams.api import fields, metrics
from streams.api.metrics import Metric, Row
from streams.api.system import AnyKind, Context, Guest, Kind, System
from streams.systems.custom import aggregates, durations, model, per_object
from streams.systems.custom.definitions import ANY, Config, Definition, digest_of, matches
from streams.systems.custom.elements import test_of
from streams.systems.custom.facts import CustomFacts, Draft, Writer
from streams.systems.custom.labelling import Labeller, LabelSet, copies_map, labeller
from streams.systems.custom.owners import KIND_LABELS, Owning, owning
from streams.systems.custom.paths import Path
from streams.systems.custom.values import NANO

ALWAYS_STORED = fields.stored("status.{conditions, phase}")


class _Group(NamedTuple):
    """Metrics that take the same labels from the object as a whole."""

    labels_of: Labeller
    owning: Owning | None
    writers: list[Writer]


Plan = tuple[list[_Group], tuple[int, ...]]
"""The metrics that a record has the fields for; and the other metrics."""


class CustomSystem(System):
    def __init__(self, config: Config) -> None:
        self.config = config
        by_name: dict[str, list[Definition]] = {}
        for definition in config.definitions:
            by_name.setdefault(definition.name, []).append(definition)
        self._ownings = {name: owning(each) for name, each in by_name.items()}
        self._families = {
            name: _family(each, config.helps[name], self._ownings[name]) for name, each in sorted(by_name.items())
        }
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

    def shares(self, group: str, version: str, name: str) -> bool:
        """Whether this kind's metrics can be folded in the partition of a built-in system that logs it.

        Not if one of them adds it up with another kind in the same series, since totals are never merged.
        """
        return bool(self.match(group, version, name)) and not any(
            ours.name == other.name and ours.resource != other.resource and _may_share_series(ours, other)
            for ours in self.definitions(group, version, name)
            for other in self.config.definitions
        )

    def guests_of(self, host: AnyKind) -> list[Guest]:
        """The configured metrics on a kind that a built-in system logs."""
        group, name = host.group, host.name
        kinds = [
            kind for each in host.versions if self.shares(group, each, name) and (kind := self.match(group, each, name))
        ]
        versions = {each.version for each in self.config.resources if each.group == group and each.kind in (name, ANY)}
        # Two versions of one kind may be folded in different partitions, and must not then give the same series.
        is_alone = len(versions) == 1 and ANY not in versions
        return [Guest(host, kind, self, name if is_alone else kind.id) for kind in kinds]

    def named_fields(self, group: str, version: str, name: str) -> tuple[str, ...]:
        """Those that the metrics of a kind read, or that `keep` lists."""
        kept = [each.keep for pattern, each in self.config.resources.items() if matches(pattern, group, version, name)]
        read = [definition.reads for definition in self.definitions(group, version, name)]
        return fields.widest((fields.field_name(field) for each in (*kept, *read) for field in each), name)

    def _make_kind(self, group: str, version: str, name: str) -> AnyKind | None:
        entries = [each for pattern, each in self.config.resources.items() if matches(pattern, group, version, name)]
        if not (entries and version and name):
            return None
        definitions = self.definitions(group, version, name)
        fold = _Fold(model.GroupVersionKind(group, version, name), definitions, self._families, self._ownings)
        read = {field for definition in definitions for field in definition.reads}
        return Kind(
            group=group,
            name=name,
            plural=next((entry.plural for entry in entries if entry.plural), plural_of(name)),
            versions=(version,),
            per_version=True,
            fields=fields.widest([*ALWAYS_STORED, *self.named_fields(group, version, name)], name),
            view=fields.view(read),
            facts=CustomFacts,
            read=fold.read,
            gauges=fold.gauges,
            holdings=fold.holdings if any(isinstance(each.rule, model.Integral) for each in definitions) else None,
            counts=fold.counts,
        )


def _may_share_series(one: Definition, other: Definition) -> bool:
    """kube-state-metrics' types label each series with its kind. The others need a fixed label that differs."""
    if not isinstance(one.rule, model.Elements):
        return False
    from_paths = {name for each in (one, other) for name in (*each.labels_from_path, *each.rule.labels_from_path)}
    fixed = [
        {name: value for name, value in each.common_labels.items() if name not in from_paths} for each in (one, other)
    ]
    return fixed[0] == fixed[1] or any(map(copies_map, from_paths))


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


def _family(definitions: Sequence[Definition], help_text: str, owned: Owning | None) -> Metric:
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
    if owned:
        return metrics.OwnedReading(name, help_text, None)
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
        self,
        kind: model.GroupVersionKind,
        definitions: Sequence[Definition],
        families: dict[str, Metric],
        ownings: dict[str, Owning | None],
    ) -> None:
        self._kind = kind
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
            if key not in groups:
                paths, constants, keep_empty = self._labelling(definition)
                groups[key] = _Group(labeller(paths, constants, keep_empty=keep_empty), key[1], [])
            needs = definition.needs
            if kept and not all(any(fields.covers(have, need, self._kind.kind) for have in kept) for need in needs):
                unknown.append(index)
            else:
                groups[key].writers.append(_writer(index, definition))
        return list(groups.values()), tuple(unknown)

    def _labelling(self, definition: Definition) -> tuple[dict[str, Path], dict[str, str], bool]:
        # Prometheus takes an empty label for none, so in a sum the two must be one series.
        keep_empty = not isinstance(definition.rule, model.Elements)
        return definition.labels_from_path, self._kind_labels(definition) | definition.common_labels, keep_empty

    def _kind_labels(self, definition: Definition) -> dict[str, str]:
        kind = self._kind
        if isinstance(definition.rule, model.Elements):
            return {"customresource_kind": kind.kind} if definition.resource.kind == ANY else {}
        return dict(zip(KIND_LABELS, (kind.group, kind.version, kind.kind), strict=True))
