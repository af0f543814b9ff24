"""Series as lines of Prometheus text. A table writes each line once, when its series changes."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import accumulate, groupby
from math import isfinite
from typing import Any

from streams.api.labels import SEPARATOR, escape, unpack
from streams.api.metrics import Labels
from streams.engine.stores import Distribution
from streams.exposition.series import Amount, Family, Form, Patch, with_added

Line = tuple[str, str, str, str | None]
"""A series' text in four parts: before, owner, after and tail.

The owner is the labels that series of other families are likely to share. The first three parts name the series,
and are the start of no other's text. The tail has its value, with all the further lines of a histogram; it is
None if the series is gone.
"""

_CUT = "\n"  # sets off the owner's labels in a template. No label's text has one.


def lines(patch: Patch) -> Iterator[Line]:
    name, write = patch.family.name, _label_writer(patch.form)
    if patch.family.type == "histogram":
        start, endings = f"{name}_bucket{{", _bucket_endings(patch.form.buckets)
        for labels, value in patch.series:
            text = "".join(write(labels))
            tail = _histogram_tail(name, text, endings, value) if isinstance(value, Distribution) else None
            yield start, text, ',le="' if text else 'le="', tail
        return
    for labels, value in patch.series:
        before, owner, after = write(labels)
        tail = None if value is None else f"{number(value)}\n"
        yield (f"{name}{{{before}", owner, f"{after}}} ", tail) if before or owner else (f"{name} ", "", "", tail)


def label_set(form: Form, labels: Labels) -> str:
    """What stands between the series' braces."""
    return "".join(_label_writer(form)(labels))


def samples(family: Family, form: Form, labels: Labels, value: Amount) -> Iterator[tuple[str, str, str]]:
    """Each line of one series: its name, its labels with their braces, and its value."""
    name, text = family.name, label_set(form, labels)
    inside, braces = (f"{text},", f"{{{text}}}") if text else ("", "")
    if not isinstance(value, Distribution):
        yield name, braces, number(value)
        return
    for bound, total in zip(_bounds(form.buckets), accumulate(value.counts), strict=True):
        yield f"{name}_bucket", f'{{{inside}le="{bound}"}}', str(total)
    yield f"{name}_sum", braces, number(value.sum)
    yield f"{name}_count", braces, str(sum(value.counts))


def number(value: Any) -> str:
    if type(value) is int:
        return str(value) if -(10**18) < value < 10**18 else number(_to_float(value))
    value = float(value)
    if not isfinite(value):
        return "NaN" if value != value else "+Inf" if value > 0 else "-Inf"
    return str(int(value)) if value.is_integer() and abs(value) < 1e18 else repr(value)


def _to_float(value: int) -> float:
    return float(value) if value.bit_length() < 1024 else float("inf") if value > 0 else float("-inf")


def _histogram_tail(name: str, text: str, endings: str, value: Distribution) -> str:
    totals = tuple(accumulate(value.counts))
    inside, braces = (f"{text},", f"{{{text}}}") if text else ("", "")
    buckets = f'{name}_bucket{{{inside}le="'.join((endings % totals).split("|"))
    return f"{buckets}{name}_sum{braces} {number(value.sum)}\n{name}_count{braces} {totals[-1]}\n"


@lru_cache(maxsize=1024)
def _bucket_endings(buckets: tuple[float, ...]) -> str:
    return "|".join(f'{bound}"}} %d\n' for bound in _bounds(buckets))


def _bounds(buckets: tuple[float, ...]) -> list[str]:
    return [*map(number, buckets), "+Inf"]


@lru_cache(maxsize=16384)
def _label_writer(form: Form) -> Callable[[Any], list[str]]:
    """Gives a series' labels as text: those before its owner's, its owner's, and those after."""
    if form.names is not None:
        return _declared_label_writer(form, form.names)

    @lru_cache(maxsize=1024)
    def template(pattern: str, *names: str) -> Callable[..., str]:
        return _template(form, names, unpack(pattern)).format

    def write(labels: Labels) -> list[str]:
        pattern, owner = ("", labels) if isinstance(labels, str) else labels
        items = owner.split(SEPARATOR) if owner else []
        parts = template(pattern, *items[::2])(*items[1::2]).split(_CUT)
        if len(parts) == 3:
            return parts
        # Labels of the pattern sort between the owner's, or it has none. Sharing the longest run saves the most.
        at = max(range(1, len(parts), 2), key=lambda index: len(parts[index]), default=1)
        return ["".join(parts[:at]), "".join(parts[at : at + 1]), "".join(parts[at + 1 :])]

    return write


def _declared_label_writer(form: Form, names: tuple[str, ...]) -> Callable[[Any], list[str]]:
    template = _template(form, names, {}).replace(_CUT, "")
    fill, quotes = template.format, template.count('"')

    def write(labels: Labels) -> list[str]:
        text = fill(*labels)
        is_plain = text.count('"') == quotes and "\\" not in text and "\n" not in text
        return ["", text if is_plain else fill(*map(escape, labels)), ""]

    return write


def _template(form: Form, names: tuple[str, ...], pattern: dict[str, str]) -> str:
    """For `str.format`, with a field for each of `names`. Each run of labels that are not the pattern's is cut out."""
    own = {name: (_literal(value), not pattern) for name, value in (*form.constant, *pattern.items())}
    own |= {name: (f"{{{index}}}", True) for index, name in enumerate(names)}
    labels = with_added(own, [(name, (_literal(value), not pattern)) for name, value in form.added])
    # The order means nothing, but is kept from release to release so that scrapes can be compared as text.
    leading = dict(form.added) if form.names is None and labels.items() >= own.items() else {}
    ending = "=" if form.names is None else ""
    ordered = sorted(labels.items(), key=lambda label: (label[0] not in leading, label[0] + ending))
    runs = []
    for is_owners, run in groupby(ordered, lambda label: label[1][1]):
        text = ",".join(f'{name}="{value}"' for name, (value, _) in run)
        runs.append(f"{_CUT}{text}{_CUT}" if is_owners else text)
    return ",".join(runs)


def _literal(value: str) -> str:
    return escape(value).replace("{", "{{").replace("}", "}}")
