"""The labels that all series of one object share, such as its name and namespace. See `metrics.OwnedReading`."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from streams.fold.labels import shared
from streams.systems.custom import model
from streams.systems.custom.definitions import Definition
from streams.systems.custom.labelling import LabelSet, copies_map, label_name


class Owning(NamedTuple):
    """A stretch of a series' sorted labels that only the object as a whole has a say in."""

    first: str  # a label's name and "=", which sorts as the label does
    last: str

    @property
    def slot(self) -> str:
        """It sorts where the stretch does, and no label has a newline."""
        return f"{self.first}\n"

    def take(self, labels: LabelSet) -> str:
        """Put the slot in place of the stretch, and return the stretch's text."""
        owner = [labels.pop(name) for name in list(labels) if self.first <= f"{name}=" <= self.last]
        if owner:
            labels[""] = self.slot
        return shared(",".join(sorted(owner)))


def owning(family: Sequence[Definition]) -> Owning | None:
    """None unless it suits all the definitions: a series must be cut in one way, or it could be served twice."""
    if any(isinstance(each.rule, model.Elements) for each in family):
        return None
    of_object = [name for each in family for name in each.labels_from_path]
    of_elements = [name for each in family for name in _element_labels(each.rule)]
    if not of_object or any(map(copies_map, of_object + of_elements)):
        return None
    names = sorted(f"{label_name(name)}=" for name in of_object)
    if any(names[0] <= f"{label_name(name)}=" <= names[-1] for name in of_elements):
        return None
    return Owning(names[0], names[-1])


def _element_labels(rule: model.Rule) -> Iterator[str]:
    yield from rule.labels_from_path
    if isinstance(rule, model.StateSet):
        yield rule.label_name
    elif rule.label_from_key:
        yield rule.label_from_key
