"""A checked configuration: each metric with all that it inherits, in an order that no file's layout affects."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256

import msgspec

from streams.api.fields import EVERY, Field
from streams.systems.custom import model
from streams.systems.custom.paths import Path, fields_of
from streams.systems.custom.storing import loggable
from streams.systems.sampled.targets import Target

ANY = "*"  # version or kind
DEFAULT_KEYS: tuple[Path, ...] = (("name",), ("type",))  # what tells a list's elements apart in Kubernetes' own kinds


def digest_of(value: object) -> str:
    return sha256(msgspec.json.encode(value, order="sorted")).hexdigest()[:12]


@dataclass(frozen=True)
class Definition:
    """All that decides one metric's series for one entry of `resources`."""

    resource: model.GroupVersionKind
    name: str
    common_labels: dict[str, str]
    labels_from_path: dict[str, Path]
    when: tuple[model.Condition, ...]
    rule: model.Rule

    @cached_property
    def digest(self) -> str:
        parts = self.resource, self.name, self.common_labels, self.labels_from_path, self.when, self.rule
        return digest_of([type(self.rule).__name__, *parts])

    @cached_property
    def mentions(self) -> set[Field]:
        """The fields that the metric's paths may look at."""
        paths = [*self.labels_from_path.values(), *(condition.path for condition in self.when)]
        rule = self.rule
        within = list(_paths_within(rule))
        # Only an object can tell whether `path` leads to one element or to several.
        starts = [rule.path]
        if (
            rule.path
            or isinstance(rule, model.Gauge | model.Info)
            or (isinstance(rule, model.Elements) and rule.label_from_key)
        ):
            starts.append((*rule.path, EVERY))
            within = within or [()]
        return fields_of([*paths, *(start + path for start in starts for path in within)])

    @cached_property
    def reads(self) -> set[Field]:
        """The fields that the log keeps for it."""
        return loggable(self.mentions)

    @cached_property
    def needs(self) -> set[Field]:
        """Those without which it is unknown: not the tries under each top key that an info with no `path` makes."""
        if self.rule.path or isinstance(self.rule, model.Elements):
            return self.reads
        return {field for field in self.reads if field[0] != EVERY}


def _paths_within(rule: model.Rule) -> Iterator[Path]:
    yield from rule.labels_from_path.values()
    if (value_from := getattr(rule, "value_from", None)) is not None:
        yield value_from
    yield from (condition.path for condition in getattr(rule, "when", ()))
    if isinstance(rule, model.Transitions | model.Duration):
        yield from [rule.key] if rule.key is not None else DEFAULT_KEYS if rule.path else ()
    if isinstance(rule, model.Duration):
        for moment in rule.start, rule.end:
            yield from [] if moment.timestamp is None else [moment.timestamp]
            yield from (condition.path for condition in moment.when)


@dataclass(frozen=True)
class Watched:
    """What the entries for one group, version and kind ask of the watcher."""

    plural: str = ""
    keep: frozenset[Field] = frozenset()


@dataclass(frozen=True, eq=False)
class Config:
    resources: dict[model.GroupVersionKind, Watched] = field(default_factory=dict)
    definitions: tuple[Definition, ...] = ()
    helps: dict[str, str] = field(default_factory=dict)
    targets: tuple[Target, ...] = ()

    @cached_property
    def digest(self) -> str:
        """Covers only what changes the fold."""
        if not self.resources:
            return ""
        return digest_of([sorted(self.resources), [each.digest for each in self.definitions], self.helps])


def matches(pattern: model.GroupVersionKind, group: str, version: str, kind: str) -> bool:
    return pattern.group == group and pattern.version in (version, ANY) and pattern.kind in (kind, ANY)
