"""The labels that all series of one object share, such as its name and namespace. See `metrics.OwnedReading`."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from streams.api.labels import SEPARATOR, shared
from streams.systems.custom import model
from streams.systems.custom.definitions import Definition
from streams.systems.custom.labelling import LabelSet, copies_map, label_name

KIND_LABELS = "customresource_group", "customresource_version", "customresource_kind"


class Owning(NamedTuple):
    """Labels are split by name only, so two equal series always get the same pattern and owner."""

    in_pattern: frozenset[str]  # the names of constants, and of the elements' labels

    def take(self, labels: LabelSet) -> str:
        """Remove the other labels, and return them packed."""
        return shared(SEPARATOR.join(map(labels.pop, _others(self.in_pattern, *labels))))


@lru_cache(maxsize=1024)
def _others(in_pattern: frozenset[str], *names: str) -> list[str]:
    return sorted(set(names) - in_pattern)


def owning(family: Sequence[Definition]) -> Owning | None:
    """None if the object gives no labels, or if its elements can give any."""
    if any(isinstance(each.rule, model.Elements) for each in family):
        return None
    of_elements = [name for each in family for name in (*each.late_labels, *_element_labels(each.rule))]
    if not any(each.labels_from_path for each in family) or any(map(copies_map, of_elements)):
        return None
    constants = [*KIND_LABELS, *(name for each in family for name in each.common_labels)]
    return Owning(frozenset(map(label_name, constants + of_elements)))


def _element_labels(rule: model.Rule) -> Iterator[str]:
    yield from rule.labels_from_path
    if isinstance(rule, model.StateSet):
        yield rule.label_name
    elif rule.label_from_key:
        yield rule.label_from_key
