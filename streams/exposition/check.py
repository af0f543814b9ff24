"""What is wrong with a scrape, in itself and against a catalogue."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from math import inf, isclose
from typing import NamedTuple

from streams.exposition.catalogue import Catalogue, CatalogueEntry
from streams.exposition.parse import (
    Scrape,
    ScrapedFamily,
    bounds_text,
    number_text,
    same_type,
    series_text,
    significant,
)

# A scrape from a newer or older release has these, and is sound all the same.
WARNINGS = frozenset({"unknown", "retired"})


class Finding(NamedTuple):
    line: int  # 0: of the scrape as a whole
    rule: str
    family: str
    message: str

    def severity(self, strict: bool) -> str:
        return "warning" if self.rule in WARNINGS and not strict else "error"


def findings(scrape: Scrape, catalogue: Catalogue) -> list[Finding]:
    found = [Finding(fault.line, fault.rule, "", fault.message) for fault in scrape.faults]
    if not scrape.families:
        found.append(Finding(0, "empty", "", "the scrape holds no series"))
    present = set()
    for family in scrape.families.values():
        found += _equivalent_series(family)
        if family.type == "histogram":
            found += _histogram(family)
        if entries := catalogue.find(family.name):
            present.add(entries[0].name)
            nearest = min((list(_against(family, entry)) for entry in entries), key=len)
            found += nearest
        else:
            found.append(Finding(family.line, "unknown", family.name, "is not in the catalogue"))
    required = {entry.name for entry in catalogue.entries if entry.required}
    return sorted(found + [Finding(0, "missing", name, "is required, and absent") for name in required - present])


def _against(family: ScrapedFamily, entry: CatalogueEntry) -> Iterator[Finding]:
    name = family.name
    if entry.successor:
        yield Finding(family.line, "retired", name, f"is retired; its successor is {entry.successor}")
    if entry.type and not same_type(family.type, entry.type):
        yield Finding(family.line, "type", name, f"has type {family.type}, expected {entry.type}")
    expected = entry.bounds()
    if expected is not None and family.type == "histogram":
        actual = family.buckets()
        if len(actual) != len(expected) or not all(map(isclose, actual, expected)):
            message = f"has buckets {bounds_text(actual)}, expected {bounds_text(expected)}"
            yield Finding(family.line, "buckets", name, message)
    if entry.labels is not None:
        first_lines: dict[str, int] = {}
        for shape, line in family.shapes.items():
            for label in set(shape).difference(entry.labels, entry.optional_labels):
                if not label.startswith("__"):
                    first_lines.setdefault(f"has the unexpected label {label}", line)
            for label in set(entry.labels).difference(shape):
                first_lines.setdefault(f"lacks the label {label}", line)
        yield from (Finding(line, "labels", name, message) for message, line in first_lines.items())


def _equivalent_series(family: ScrapedFamily) -> Iterator[Finding]:
    """Series that differ only by empty labels are one series to Prometheus."""
    if len(family.shapes) > 1:
        first_lines: dict[object, int] = {}
        for (name, labels, bound), line in zip(family.samples, family.lines, strict=True):
            if (first := first_lines.setdefault((name, significant(labels), bound), line)) != line:
                yield Finding(line, "duplicate", family.name, f"repeats line {first}: an empty label is no label")


def _histogram(family: ScrapedFamily) -> Iterator[Finding]:
    buckets: dict[str, dict[float, float]] = defaultdict(dict)
    first_lines: dict[str, int] = {}
    for ((_, labels, bound), value), line in zip(family.samples.items(), family.lines, strict=True):
        first_lines.setdefault(labels, line)
        if bound is not None:
            buckets[labels][bound] = value
    for labels, line in first_lines.items():
        count, total = (family.samples.get((family.name + ending, labels, None)) for ending in ("_count", "_sum"))
        for problem in _bucket_problems(buckets[labels], count, total):
            where = series_text(("", labels, None))
            yield Finding(line, "histogram", family.name, f"{problem} in {where}" if where else problem)


def _bucket_problems(buckets: dict[float, float], count: float | None, total: float | None) -> Iterator[str]:
    for (_, below), (bound, value) in pairwise([(-inf, 0.0), *sorted(buckets.items())]):
        if not value >= below:
            yield f'falls from {number_text(below)} to {number_text(value)} at le="{number_text(bound)}"'
            break
    if inf not in buckets:
        yield "lacks the +Inf bucket"
    elif count is not None and count != buckets[inf]:
        yield f"has _count {number_text(count)}, but {number_text(buckets[inf])} in the +Inf bucket"
    # OpenMetrics lets a histogram leave out both.
    if (count is None) != (total is None):
        yield f"lacks {'_count' if count is None else '_sum'}"
