"""A checked configuration: each metric with all that it inherits, in an order that no file's layout affects."""

from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256

import msgspec

from streams.api.fields import Field, field_name
from streams.systems.custom import model, reach
from streams.systems.custom.model import Cel, Source
from streams.systems.custom.paths import loggable
from streams.systems.sampled.targets import Target

ANY = "*"  # version or kind


def digest_of(value: object) -> str:
    return sha256(msgspec.json.encode(value, order="sorted")).hexdigest()[:12]


@dataclass(frozen=True)
class Definition:
    """All that decides one metric's series for one entry of `resources`."""

    resource: model.GroupVersionKind
    name: str
    common_labels: dict[str, str]
    labels_from_path: dict[str, Source]
    when: tuple[model.Condition, ...]
    rule: model.Rule

    @cached_property
    def digest(self) -> str:
        parts = self.resource, self.name, self.common_labels, self.labels_from_path, self.when, self.rule
        return digest_of([type(self.rule).__name__, *parts])

    @cached_property
    def mentions(self) -> set[Field]:
        """The fields that the metric may look at."""
        return reach.mentioned(self._of_object, self.rule)

    @cached_property
    def reads(self) -> set[Field]:
        """The fields that the log stores for it."""
        return loggable(self.mentions)

    @cached_property
    def needs(self) -> tuple[str, ...]:
        """The names of the fields without which it is unknown."""
        return tuple(sorted(map(field_name, loggable(reach.needed(self._of_object, self.rule)))))

    @cached_property
    def late_labels(self) -> dict[str, Source]:
        """The object's labels, if any is an expression. They are read only for a series, so `when` can guard them."""
        return self.labels_from_path if any(isinstance(each, Cel) for each in self.labels_from_path.values()) else {}

    @property
    def _of_object(self) -> list[Source]:
        return [*self.labels_from_path.values(), *map(reach.tested, self.when)]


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
