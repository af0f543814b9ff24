"""A configuration as a `System`: its metric families, and a `Kind` for each kind that turns up."""

from collections.abc import Sequence

from streams.api import fields, metrics
from streams.api.metrics import Metric
from streams.api.system import AnyKind, Guest, Kind, System
from streams.systems.custom import model
from streams.systems.custom.definitions import ANY, Config, Definition, digest_of, matches
from streams.systems.custom.facts import CustomFacts
from streams.systems.custom.kind_fold import KindFold
from streams.systems.custom.labelling import copies_map
from streams.systems.custom.owners import Owning, owning
from streams.systems.custom.values import NANO

ALWAYS_STORED = fields.stored("status.{conditions, phase}")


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
        fold = KindFold(model.GroupVersionKind(group, version, name), definitions, self._families, self._ownings)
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
