"""The differences between two scrapes. Order, timestamps, help texts and the spelling of numbers are none."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from math import isclose, isnan
from typing import NamedTuple

from streams.exposition.parse import (
    Scrape,
    ScrapedFamily,
    Series,
    bounds_text,
    number_text,
    same_type,
    series_text,
    significant,
)


@dataclass(frozen=True)
class Comparison:
    values: bool = False
    tolerance: float = 0.0  # relative
    common: bool = False  # only families that both scrapes have
    ignore: tuple[re.Pattern[str], ...] = ()  # names of families
    ignore_labels: frozenset[str] = frozenset()  # series that differ only in these are added up


class Difference(NamedTuple):
    change: str  # family-removed, family-added, type, labels, buckets, removed, added, value or fell
    family: str
    subject: str  # the family or the series
    before: str = ""
    after: str = ""

    def __str__(self) -> str:
        match self.change:
            case "family-removed" | "removed":
                return f"- {self.subject} {self.before}"
            case "family-added" | "added":
                return f"+ {self.subject} {self.after}"
            case "value" | "fell":
                return f"~ {self.subject} {self.before} -> {self.after}{' (fell)' * (self.change == 'fell')}"
        return f"~ {self.subject} {self.change} {self.before} -> {self.after}"


def compared_families(a: Scrape, b: Scrape, how: Comparison) -> list[str]:
    names = a.families.keys() & b.families.keys() if how.common else a.families.keys() | b.families.keys()
    return sorted(name for name in names if not any(pattern.fullmatch(name) for pattern in how.ignore))


def differences(a: Scrape, b: Scrape, how: Comparison) -> Iterator[Difference]:
    for name in compared_families(a, b, how):
        if name not in b.families:
            yield Difference("family-removed", name, name, before=_summary(a.families[name]))
        elif name not in a.families:
            yield Difference("family-added", name, name, after=_summary(b.families[name]))
        else:
            yield from _family(a.families[name], b.families[name], how)


def _summary(family: ScrapedFamily) -> str:
    return f"({family.type}, {len(family.samples)} series)"


def _family(a: ScrapedFamily, b: ScrapedFamily, how: Comparison) -> Iterator[Difference]:
    name = a.name
    if not same_type(a.type, b.type):
        yield Difference("type", name, name, a.type, b.type)
    series = list(_series(a, b, how))
    # If the same series are there, the label names can differ only by empty ones.
    if any(difference.change in ("added", "removed") for difference in series):
        labels = [f"[{', '.join(sorted(family.label_names() - how.ignore_labels))}]" for family in (a, b)]
        if labels[0] != labels[1]:
            yield Difference("labels", name, name, *labels)
        if a.buckets() != b.buckets():
            yield Difference("buckets", name, name, bounds_text(a.buckets()), bounds_text(b.buckets()))
    yield from series


def _series(a: ScrapedFamily, b: ScrapedFamily, how: Comparison) -> Iterator[Difference]:
    if a.samples == b.samples:
        return
    before, after = _values(a, how.ignore_labels), _values(b, how.ignore_labels)
    suspects = before.keys() ^ after.keys()
    if how.values:
        suspects.update(series for series, value in before.items() if after.get(series) != value)
    for series in sorted(suspects, key=lambda each: (each[1], each[0], each[2] or 0)):
        old, new = before.get(series), after.get(series)
        if old is None:
            change = "added"
        elif new is None:
            change = "removed"
        elif isclose(old, new, rel_tol=how.tolerance) or (isnan(old) and isnan(new)):
            continue
        else:
            cumulative = a.type in ("counter", "histogram") or (a.type == "summary" and series[2] is None)
            change = "fell" if cumulative and new < old else "value"
        texts = ["" if value is None else number_text(value) for value in (old, new)]
        yield Difference(change, a.name, series_text(series), *texts)


def _values(family: ScrapedFamily, ignored: frozenset[str]) -> dict[Series, float]:
    values: dict[Series, float] = {}
    for (name, labels, bound), value in family.samples.items():
        series = name, significant(labels, ignored), bound
        values[series] = values.get(series, 0.0) + value
    return values
