"""A checked configuration: each metric with all that it inherits, in an order that no file's layout affects."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256

import msgspec

from streams.api.fields import EVERY, LIST, PLAIN, SHAPE, Field, field_name
from streams.systems.custom import model
from streams.systems.custom.paths import Path, fields, fields_of, loggable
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
        """The fields that the metric may look at. Only an object can tell whether `path` leads to several elements."""
        rule = self.rule
        has_entries = isinstance(rule, model.Gauge | model.Info) or bool(getattr(rule, "label_from_key", ""))
        found = self._fields(EVERY if rule.path or has_entries else None)
        if isinstance(rule, model.Transitions | model.Duration) and rule.path:
            found |= fields((*rule.path, PLAIN))  # The elements of a list of texts are known by those texts.
        return found

    @cached_property
    def reads(self) -> set[Field]:
        """The fields that the log stores for it."""
        return loggable(self.mentions)

    @cached_property
    def needs(self) -> tuple[str, ...]:
        """The names of the fields without which it is unknown.

        A gauge or an info also tries its paths under each key of a map. Unless it labels by those keys, or can find
        a value nowhere else, the map is taken to be the one element that it means.
        """
        rule = self.rule
        by_key = getattr(rule, "label_from_key", "") or (isinstance(rule, model.Gauge) and len(rule.value_from) > 1)
        needed = loggable(self._fields((EVERY if by_key else LIST) if rule.path else None))
        if by_key and not rule.path and isinstance(rule, model.Elements):
            needed = self.reads
        return tuple(sorted(map(field_name, needed)))

    def _fields(self, to_elements: str | None) -> set[Field]:
        """`to_elements` is the step from `path` to the elements there, if there can be any."""
        rule = self.rule
        within = list(_paths_within(rule)) or [(SHAPE,)]
        starts = [rule.path, (*rule.path, to_elements)] if to_elements else [rule.path]
        of_object = [*self.labels_from_path.values(), *map(_tested, self.when)]
        return fields_of([*of_object, *(start + path for start in starts for path in within)]) - {(SHAPE,)}


def _paths_within(rule: model.Rule) -> Iterator[Path]:
    yield from rule.labels_from_path.values()
    if (value_from := getattr(rule, "value_from", None)) is not None:
        yield value_from
    yield from map(_tested, getattr(rule, "when", ()))
    if isinstance(rule, model.Transitions | model.Duration):
        yield from [rule.key] if rule.key is not None else DEFAULT_KEYS if rule.path else ()
    if isinstance(rule, model.Duration):
        for moment in rule.start, rule.end:
            yield from [] if moment.timestamp is None else [moment.timestamp]
            yield from map(_tested, moment.when)


def _tested(condition: model.Condition) -> Path:
    """To know that a value exists, the log need not store it."""
    return condition.path if condition.among is not None or condition.not_in else (*condition.path, SHAPE)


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
