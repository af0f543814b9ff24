"""The labels that all series of one object share, such as its name and namespace. See `metrics.OwnedReading`."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from streams.api.labels import shared, slot_after
from streams.systems.custom import model
from streams.systems.custom.definitions import Definition
from streams.systems.custom.labelling import LabelSet, copies_map, label_name

KIND_LABELS = "customresource_group", "customresource_version", "customresource_kind"


class Owning(NamedTuple):
    """Names alone decide where a label goes, so equal series are cut alike, and are known to be one."""

    in_pattern: tuple[str, ...]  # those of constants and of elements' labels, as they sort: with "="

    def take(self, labels: LabelSet) -> str:
        """Put a slot in the place of each run of the other labels, and return their texts."""
        runs = []
        for slot, names in _runs(self.in_pattern, tuple(labels)):
            runs.append(",".join(map(labels.pop, names)))
            labels[slot] = slot
        return shared("\n".join(runs))


@lru_cache(maxsize=1024)
def _runs(in_pattern: tuple[str, ...], names: tuple[str, ...]) -> list[tuple[str, list[str]]]:
    runs: dict[str, list[str]] = {}
    for key in sorted({f"{name}=" for name in names}.difference(in_pattern)):
        at = bisect_left(in_pattern, key)
        runs.setdefault(slot_after(in_pattern[at - 1][:-1] if at else ""), []).append(key[:-1])
    return list(runs.items())


def owning(family: Sequence[Definition]) -> Owning | None:
    """None if the object gives no labels, or if its elements can give any."""
    if any(isinstance(each.rule, model.Elements) for each in family):
        return None
    of_elements = [name for each in family for name in _element_labels(each.rule)]
    if not any(each.labels_from_path for each in family) or any(map(copies_map, of_elements)):
        return None
    constants = [*KIND_LABELS, *(name for each in family for name in each.common_labels)]
    return Owning(tuple(sorted({f"{label_name(name)}=" for name in constants + of_elements})))


def _element_labels(rule: model.Rule) -> Iterator[str]:
    yield from rule.labels_from_path
    if isinstance(rule, model.StateSet):
        yield rule.label_name
    elif rule.label_from_key:
        yield rule.label_from_key
