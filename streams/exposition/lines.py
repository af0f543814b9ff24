"""Changed series as lines of Prometheus text. Each line is written once, when its series changes."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import accumulate
from math import isfinite
from typing import Any

import msgspec

from streams.api.labels import around_slots, escape, label_pairs, label_text
from streams.api.metrics import Histogram, Labels, Metric, OwnedReading
from streams.engine import health
from streams.engine.stores import Distribution, Value
from streams.exposition.clashes import SAMPLED
from streams.fold.state import Changed
from streams.pages import pages

Pairs = tuple[tuple[str, str], ...]

CUT = "\n"  # No label has one: it is escaped.
_PATCH_SERIES = 2048  # so that all the series of a large state can pass through little memory


class Family(msgspec.Struct, frozen=True):
    name: str
    type: str
    help: str
    upstream: bool = False


class Patch(msgspec.Struct, omit_defaults=True):
    """Changes to one section of a family: the series that one cluster and system gives it.

    A series' text is split in two. The head names it, and is the start of no other; the tail has its
    value, or is None if the series is gone. A histogram's tail holds all of its further lines. Two `CUT`s
    in a head, which are no part of the text, set off the labels that series of other families are likely to share.
    """

    family: Family
    section: str
    series: dict[str, str | None]
    # The cluster, and the `Guest.id` of a guest's series; in `health.IN_CUSTOM`, that of the guest whom it displaces.
    guest: tuple[str, str] | None = None


def patches(changes: Iterable[Changed], extra_labels: Pairs = ()) -> Iterator[Patch]:
    sampled: dict[tuple[str, str], Patch] = {}
    for metric, system, cluster, series, guest in changes:
        added = (*extra_labels, ("cluster", cluster)) if cluster else extra_labels
        family = Family(metric.name, metric.type, metric.help, metric.upstream)
        if metric is health.IN_CUSTOM:
            for each in series:
                kind = each[0][0]
                yield Patch(family, f"{cluster} {kind}", _write({}, metric, added, [each]), (cluster, kind))
            continue
        for some in pages(series, _PATCH_SERIES):
            # Malformed records belong to no cluster, and each partition counts its own.
            section = f"{some[0][0][1] if metric is health.MALFORMED else cluster} {system}"
            if metric.mark == "sampled":
                section = f"{SAMPLED}{metric.type} {section}"
                patch = sampled.setdefault((metric.name, section), Patch(family, section, {}))
                _write(patch.series, metric, added, some)
            elif guest:
                yield Patch(family, f"{section} {guest}", _write({}, metric, added, some), (cluster, guest))
            else:
                yield Patch(family, section, _write({}, metric, added, some))
    yield from sampled.values()


def _write(
    texts: dict[str, str | None], metric: Metric, added: Pairs, series: list[tuple[Labels, Value | None]]
) -> dict[str, str | None]:
    """A sampled family whose buckets or help changed has two metrics for one head: the living one wins."""
    name, write_labels = metric.name, _label_writer(metric, added)
    if isinstance(metric, Histogram):
        for labels, value in series:
            text = write_labels(labels)
            head = f'{name}_bucket{{{CUT}{text}{CUT}{"," if text else ""}le="'
            texts[head] = _tail(metric, text, value) if type(value) is Distribution else texts.get(head)
    else:
        cut = "" if isinstance(metric, OwnedReading) else CUT
        for labels, value in series:
            text = write_labels(labels)
            head = f"{name}{{{cut}{text}{cut}}} " if text else f"{name} "
            texts[head] = texts.get(head) if value is None else f"{number(value)}\n"
    return texts


def number(value: Any) -> str:
    if type(value) is int:
        return str(value) if -(10**18) < value < 10**18 else number(_to_float(value))
    if not isfinite(value):
        return "NaN" if value != value else "+Inf" if value > 0 else "-Inf"
    return str(int(value)) if value.is_integer() and abs(value) < 1e18 else repr(value)


def _to_float(value: int) -> float:
    return float(value) if value.bit_length() < 1024 else float("inf") if value > 0 else float("-inf")


def _tail(metric: Histogram, text: str, value: Distribution) -> str:
    name, totals = metric.name, tuple(accumulate(value.counts))
    inside, braces = (f"{text},", f"{{{text}}}") if text else ("", "")
    buckets = f'{name}_bucket{{{inside}le="'.join((_bucket_endings(metric) % totals).split("|"))
    return f"{buckets}{name}_sum{braces} {number(value.sum)}\n{name}_count{braces} {totals[-1]}\n"


@lru_cache(maxsize=1024)
def _bucket_endings(metric: Histogram) -> str:
    return "|".join(f'{bound}"}} %d\n' for bound in (*map(number, metric.buckets), "+Inf"))


@lru_cache(maxsize=16384)
def _label_writer(metric: Metric, added: Pairs) -> Callable[[Any], str]:
    if isinstance(metric, OwnedReading):
        return _owned_label_writer(added)
    if metric.labels is None:
        return _free_label_writer(added)
    own = {name: f"{{{index}}}" for index, name in enumerate(metric.labels)}
    fixed = {name: _literal(value) for name, value in metric.constant}
    parts = _merged({**fixed, **own}, [(name, _literal(value)) for name, value in added])
    template = ",".join(f'{name}="{part}"' for name, part in sorted(parts.items())).format
    quotes = 2 * len(parts)

    def write(labels: Labels) -> str:
        text = template(*labels)
        if text.count('"') == quotes and "\\" not in text and "\n" not in text:
            return text
        return template(*map(escape, labels))

    return write


def _free_label_writer(added: Pairs, cut: str = "") -> Callable[[str], str]:
    """A text that has to be written anew loses its `CUT`s, and gets `cut` at both ends."""
    if not added:
        return str
    ours, names = label_text(_merged({}, added).items()), "|".join(name for name, _ in added)
    may_clash = re.compile(f',{CUT}?(?:exported_)*(?:{names})="').search

    def write(text: str) -> str:
        if may_clash(f",{text}"):
            merged = _merged(label_pairs(text.replace(CUT, "")), added)
            return f"{cut}{label_text(merged.items())}{cut}"
        return f"{ours},{text}" if text else ours

    return write


def _owned_label_writer(added: Pairs) -> Callable[[tuple[str, str]], str]:
    """Its text has the `CUT`s."""
    write_free = _free_label_writer(added, CUT)

    def write(labels: tuple[str, str]) -> str:
        pattern, owner = labels
        runs = owner.split("\n")
        longest = runs.index(max(runs, key=len)) if len(runs) > 1 else 0
        runs[longest] = f"{CUT}{runs[longest]}{CUT}"
        return write_free(_filler(pattern)(*runs))

    return write


@lru_cache(maxsize=4096)
def _filler(pattern: str) -> Callable[..., str]:
    return "{}".join(around_slots(_braces_doubled(pattern))).format


def _merged(own: dict[str, str], added: Iterable[tuple[str, str]]) -> dict[str, str]:
    """On a clash, the series' own label gets `exported_`. So does one that has it already, or two could become one."""
    for name, value in added:
        in_the_way = re.compile(f"(?:exported_)*{name}").fullmatch
        own = {f"exported_{each}" if in_the_way(each) else each: held for each, held in own.items()} | {name: value}
    return own


def _literal(value: str) -> str:
    return _braces_doubled(escape(value))


def _braces_doubled(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")
