"""Puts chosen labels of the objects on Kueue's series, as `custom_NAME`, which is what Kueue calls its own.

What Workloads count gets the Workload's labels, and a queue's gauges get the queue's. A counter never gets a queue's,
since it would then depend on which stream was read first.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, get_type_hints

from msgspec import defstruct, field
from msgspec.structs import astuple, fields

from streams.api.labels import shared
from streams.api.metrics import Join, Metric, Read, Row, Tally
from streams.api.system import AnyKind, Context, System
from streams.api.views import View
from streams.errors import UserError
from streams.systems.kueue.queues import GROUP, LOCAL_QUEUES, only
from streams.systems.kueue.workload_view import Labels, WorkloadMetadata

_KEY = re.compile(r"(?:[a-z0-9][a-z0-9.-]*/)?[A-Za-z0-9][A-Za-z0-9_.-]*")
_QUEUE_LABELS = Tally("ClusterQueue -> its chosen labels")


def with_labels(system: System, keys: Sequence[str]) -> System:
    variants = _Variants(system, keys)
    return replace(
        system,
        kinds=[variants.kind(each) for each in system.kinds],
        metrics=[variants.metrics.get(each, each) for each in system.metrics],
        joins=[variants.join(each) for each in system.joins],
        owners=list(variants.owners.values()),
    )


class _Variants:
    """For each part of the plain system, the one that has the labels too."""

    def __init__(self, system: System, keys: Sequence[str]) -> None:
        self._keys, names = keys, _label_names(keys)
        self.metrics: dict[object, Metric] = {
            metric: replace(metric, labels=(*metric.labels, *names))
            for metric in system.metrics
            if metric.labels and ("cluster_queue" in metric.labels or "name" in metric.labels)
        }
        self.owners = {
            owner: replace(owner, metrics=tuple(self.metrics.get(each, each) for each in owner.metrics))
            for owner in system.owners
        }

    def kind(self, plain: AnyKind) -> AnyKind:
        if plain.group != GROUP:
            return plain
        holdings, owns = plain.holdings, plain.owns

        def gauges(facts: Any) -> list[Row]:
            own: list[Row] = [(_QUEUE_LABELS, (facts.name, facts.chosen), 1)] if plain.name == "ClusterQueue" else []
            return self._rows(plain.gauges(facts), facts) + own

        return replace(
            _keeping_labels(plain, self._keys),
            gauges=gauges,
            holdings=(lambda facts: self._rows(holdings(facts), facts)) if holdings else None,
            counts=lambda before, after, context: self._rows(plain.counts(before, after, context), after or before),
            owns=(lambda facts: [(self.owners[owner], name) for owner, name in owns(facts)]) if owns else None,
        )

    def join(self, plain: Join) -> Join:
        def rows(group: Any, read: Read) -> Iterable[Row]:
            for target, labels, amount in plain.rows(group, read):
                if metric := self.metrics.get(target):
                    yield metric, labels + self._of_queue(metric.labels or (), labels, read), amount
                else:
                    yield target, labels, amount

        return replace(plain, rows=rows)

    def _rows(self, rows: Iterable[Row], facts: Any) -> list[Row]:
        metrics = self.metrics
        return [(metrics[row[0]], row[1] + facts.chosen, row[2]) if row[0] in metrics else row for row in rows]

    def _of_queue(self, names: tuple[str, ...], labels: tuple[str, ...], read: Read) -> Any:
        if names[0] == "namespace":
            return only(read, LOCAL_QUEUES, labels[:2]).chosen
        return only(read, _QUEUE_LABELS, labels[names.index("cluster_queue")])


def _keeping_labels(plain: AnyKind, keys: Sequence[str]) -> AnyKind:
    """The same kind, whose facts also have the values of these labels as `chosen`."""
    facts = defstruct(plain.facts.__name__, [("chosen", tuple[str, ...])], bases=(plain.facts,), frozen=True)
    metadata_type = get_type_hints(plain.view)["metadata"]
    labels_type = Labels if metadata_type is WorkloadMetadata else View
    # A label that the plain view reads already keeps its attribute.
    read_already = {each.encode_name: each.name for each in fields(labels_type)}
    attributes = [read_already.get(key, f"chosen_{index}") for index, key in enumerate(keys)]
    more = [(name, str, field(default="", name=key)) for name, key in zip(attributes, keys, strict=True)]
    labels = defstruct("Labels", more, bases=(labels_type,))
    metadata = defstruct("Metadata", [("labels", labels | None, None)], bases=(metadata_type,))
    view = defstruct("View", [("metadata", metadata, field(default_factory=metadata))], bases=(plain.view,))

    def read(seen: Any, context: Context) -> Any:
        chosen = tuple([shared(getattr(seen.metadata.labels, name, "")) for name in attributes])
        return facts(*astuple(plain.read(seen, context)), chosen)

    return replace(plain, view=view, facts=facts, read=read)


def _label_names(keys: Sequence[str]) -> list[str]:
    names: dict[str, str] = {}
    for key in keys:
        if not _KEY.fullmatch(key):
            raise UserError(f"{key!r} is not the key of a label, such as team or example.com/cost-center")
        name = "custom_" + re.sub(r"\W", "_", key.rpartition("/")[2])
        if names.setdefault(name, key) != key:
            raise UserError(f"the labels {names[name]} and {key} would both be exported as {name}")
    return list(names)
