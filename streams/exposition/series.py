"""Series as typed values, on their way from an engine to a table."""

import re
from collections.abc import Iterable, Iterator, Mapping
from math import isfinite
from typing import Any, NamedTuple, TypeVar

import msgspec

from streams.api.labels import unpack
from streams.api.metrics import Histogram, Labels, Metric, Reading
from streams.batches import batches
from streams.engine import health
from streams.engine.stores import Distribution, Value
from streams.exposition.clashes import SAMPLED
from streams.fold.state import Changed

Pairs = tuple[tuple[str, str], ...]
Amount = int | float | str | Distribution
"""A `Value` that JSON can hold: NaN and the infinities are strings, which `float` reads."""
T = TypeVar("T")

_PATCH_SERIES = 2048  # so that all the series of a large state can pass through little memory


class Series(NamedTuple):
    labels: dict[str, str]
    value: Value
    buckets: tuple[float, ...] = ()  # of a histogram: the upper bounds, without +Inf


class Family(msgspec.Struct, frozen=True):
    name: str
    type: str
    help: str
    upstream: bool = False


class Form(msgspec.Struct, frozen=True, omit_defaults=True):
    """What the series of one metric and cluster have in common.

    A series' own labels are the values for `names`. Without names they are a packed set (see `api.labels`), or
    two: a pattern that many objects have, and an owner that all the series of one object share.
    """

    names: tuple[str, ...] | None = None
    constant: Pairs = ()
    added: Pairs = ()  # from outside the fold, such as `cluster`
    buckets: tuple[float, ...] = ()

    def labels(self, own: Labels) -> dict[str, str]:
        if self.names is not None:
            found = dict(zip(self.names, own, strict=True))
        else:
            found = unpack(own) if isinstance(own, str) else unpack(own[0]) | unpack(own[1])
        return with_added(dict(self.constant) | found, self.added)

    def series(self, own: Labels, amount: Amount) -> Series:
        return Series(self.labels(own), float(amount) if isinstance(amount, str) else amount, self.buckets)


class Patch(msgspec.Struct, omit_defaults=True):
    """Changes to one section of a family: the series that one cluster and system gives it."""

    family: Family
    section: str
    form: Form
    series: list[tuple[Labels, Amount | None]]  # None for one that is gone
    # The cluster, and the `Guest.id` of a guest's series; in `health.IN_CUSTOM`, that of the guest whom it displaces.
    guest: tuple[str, str] | None = None


def family_of(metric: Metric) -> Family:
    return Family(metric.name, metric.type, metric.help, metric.upstream)


def form_of(metric: Metric, cluster: str = "", extra_labels: Pairs = ()) -> Form:
    added = (*extra_labels, ("cluster", cluster)) if cluster else extra_labels
    return Form(metric.labels, metric.constant, added, metric.buckets if isinstance(metric, Histogram) else ())


def patches(changes: Iterable[Changed], extra_labels: Pairs = ()) -> Iterator[Patch]:
    living_sampled: list[Patch] = []
    for metric, system, cluster, series, guest in changes:
        family, form = family_of(metric), form_of(metric, cluster, extra_labels)
        for page in batches(series, _PATCH_SERIES):
            some: list[Any] = _storable(page) if isinstance(metric, Reading) else page
            section = f"{cluster} {system}"
            if metric is health.IN_CUSTOM:
                for (kind,), amount in some:
                    yield Patch(family, f"{cluster} {kind}", form, [((kind,), amount)], (cluster, kind))
            elif metric is health.MALFORMED or metric is health.STOPPED:
                # These belong to no cluster, and each partition has its own.
                yield Patch(family, f"{some[0][0][1]} {system}", form, some)
            elif metric.mark == "sampled":
                # A target whose buckets change ends one metric's series and begins another's, with the same labels.
                section = f"{SAMPLED}{metric.type} {section}"
                if gone := [each for each in some if each[1] is None]:
                    yield Patch(family, section, form, gone)
                living_sampled.append(Patch(family, section, form, [each for each in some if each[1] is not None]))
            elif guest:
                yield Patch(family, f"{section} {guest}", form, some, (cluster, guest))
            else:
                yield Patch(family, section, form, some)
    yield from living_sampled


def _storable(page: list[Any]) -> list[Any]:
    return [(each[0], repr(each[1])) if type(each[1]) is float and not isfinite(each[1]) else each for each in page]


def with_added(own: Mapping[str, T], added: Iterable[tuple[str, T]]) -> dict[str, T]:
    """On a clash, the series' own label gets `exported_`. So does one that has it already, or two could become one."""
    labels = dict(own)
    for name, value in added:
        in_the_way = re.compile(f"(?:exported_)*{name}").fullmatch
        labels = {f"exported_{each}" if in_the_way(each) else each: held for each, held in labels.items()}
        labels[name] = value
    return labels
