"""The objects behind series that come from joins, found by taking objects away and seeing what changes."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from streams.api.metrics import Labels, Metric, Row
from streams.engine.series import Group, SeriesSet

Feeder = tuple[str, list[Row]]
"""An object, and its rows in tallies."""


class Effect(NamedTuple):
    subject: str
    without: Any  # the series' value without the object; None if it would be gone
    alone: bool  # False in a tie, where the value changes only if others go too


def groups_read(
    series_set: SeriesSet, metric: Metric, values: Mapping[Labels, Any]
) -> dict[frozenset[Group], set[Labels]]:
    """The series that joins make, by the groups of tallies from which they are made."""
    of_series: dict[Labels, set[Group]] = defaultdict(set)
    for rows, groups in series_set.joins():
        for target, labels, _ in rows:
            if target is metric and labels in values:
                of_series[labels] |= groups
    alike: dict[frozenset[Group], set[Labels]] = defaultdict(set)
    for labels, groups in of_series.items():
        alike[frozenset(groups)].add(labels)
    return alike


class WhatIf:
    """Objects are taken away by halves, so those that make no difference are ruled out in bulk."""

    def __init__(self, series_set: SeriesSet, metric: Metric, values: Mapping[Labels, Any], limit: int | None) -> None:
        self._series_set, self._metric, self._values, self._limit = series_set, metric, values, limit
        self.effects: dict[Labels, list[Effect]] = defaultdict(list)

    def examine(self, feeders: list[Feeder], series: set[Labels]) -> None:
        self._search(feeders, series, ties=False)
        found = {effect.subject for labels in series for effect in self.effects[labels]}
        self._search([feeder for feeder in feeders if feeder[0] not in found], series, ties=True)

    def _search(self, feeders: list[Feeder], series: set[Labels], *, ties: bool) -> set[Labels]:
        """Returns the series that change when all of `feeders` go."""
        wanted = [labels for labels in series if not self._limit or len(self.effects[labels]) <= self._limit]
        if not (feeders and wanted):
            return set()
        with self._without(feeders):
            self._series_set.settle()
            without = {labels: self._series_set.value(self._metric, labels) for labels in wanted}
        moved = {labels for labels, value in without.items() if repr(value) != repr(self._values[labels])}
        if len(feeders) == 1:
            for labels in moved:
                self.effects[labels].append(Effect(feeders[0][0], without[labels], not ties))
            return moved
        left, right = feeders[: len(feeders) // 2], feeders[len(feeders) // 2 :]
        tied = moved - self._search(left, moved, ties=ties) - self._search(right, moved, ties=ties)
        if ties and tied:
            for gone, rest in (right, left), (left, right):
                with self._without(gone):
                    self._search(rest, tied, ties=True)
        return moved

    @contextmanager
    def _without(self, feeders: Sequence[Feeder]) -> Iterator[None]:
        rows = [row for _, each in feeders for row in each]
        self._series_set.replace("Kind.gauges", rows, ())
        yield
        self._series_set.add("Kind.gauges", rows)
