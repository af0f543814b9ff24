"""Resource-hours over a window. Sums are integers, so windows that meet add up exactly."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import msgspec

from streams.api import views
from streams.api.system import System
from streams.engine.engine import Engine
from streams.engine.objects import Transition
from streams.fold.shard import Observer, Shard
from streams.fold.state import State
from streams.history.coverage import FOREVER, PATIENCE_MS, Coverage, in_cluster
from streams.history.timeline import timestamp
from streams.sequence.changes import Change
from streams.sequence.records import Record
from streams.systems import capsule, kueue

LABEL = "label:"
_UNITS_AN_HOUR = 1000 * 3_600_000  # thousandths times milliseconds

Rates = list[tuple[tuple[str, ...], int]]
"""For each of an object's rows in the report (its groups, flavor and resource), the thousandths held."""


class Stint(NamedTuple):
    since: int
    rates: Rates


class Report(NamedTuple):
    rows: list[tuple[tuple[str, ...], float]]  # cluster, groups, flavor and resource; hours
    findings: list[str]  # why the rows may be incomplete
    notes: list[str]


class _Metadata(views.View):
    labels: dict[str, Any] = msgspec.field(default_factory=dict)


class _Labelled(views.View):
    metadata: _Metadata = msgspec.field(default_factory=_Metadata)


_decode_labelled = views.decoder(_Labelled).decode


class Meter(Observer):
    """Charges for the objects of one kind from `since`, up to but not including `until`."""

    system: ClassVar[str]
    kind: ClassVar[str]
    groups: ClassVar[tuple[str, ...]]  # the first is the default

    def __init__(self, systems: Mapping[str, System], by: Sequence[str], since: int | None, until: int | None) -> None:
        self._by, self._since, self._until = by, since, until
        self._by_label = any(group.startswith(LABEL) for group in by)
        self._coverage = Coverage(State(systems, self))
        self._sums: Counter[tuple[str, ...]] = Counter()
        self._open: dict[tuple[Shard, str], list[Stint]] = {}

    def report(self, records: Iterable[Record]) -> Report:
        coverage = self._coverage
        coverage.fold(records)
        for shard, name in list(self._open):
            self._close(shard, name, self._end_of(shard))
        holes = coverage.holes(self._since or 0, self._until or FOREVER)
        holes = [hole for hole in holes if hole.system == self.system and hole.kind in ("", self.kind)]
        notes = [f"{hole}; those with no time of their own are charged late" for hole in holes if hole.caught_up]
        logged = {shard.system.name for shard in coverage.starts}
        if self.system not in logged:
            notes += [f"the log has nothing of {self.system}: try --system {name}" for name in METERS if name in logged]
        return Report(
            [(key, total / _UNITS_AN_HOUR) for key, total in sorted(self._sums.items()) if total],
            [*self._outside(), *(str(hole) for hole in holes if not hole.caught_up)],
            notes,
        )

    def _end_of(self, shard: Shard) -> int:
        """A quiet system's time moves with its watcher's heartbeats, or in a file with the other systems'."""
        if not shard.sequencer.sources:
            return self._coverage.end
        return self._until if self._until and self._until <= shard.now + PATIENCE_MS else shard.now

    def _is_watched(self, shard: Shard) -> bool:
        return bool(shard.sequencer.sources) or shard in self._coverage.trimmed

    def _outside(self) -> Iterator[str]:
        coverage, since = self._coverage, self._since
        shards = [shard for shard in coverage.starts if shard.system.name == self.system]
        if not shards:
            if since is not None or self._until is not None:
                yield f"the log has no records of {self.system}"
            return
        starts = {
            (coverage.starts[shard], shard.cluster) if self._is_watched(shard) else (coverage.start, "")
            for shard in shards
        }
        for start, cluster in sorted(starts):
            if (earliest := self._until if since is None else since) is not None and earliest < start:
                yield f"the window starts before the log, which starts at {timestamp(start)}{in_cluster(cluster)}"
        if max(since or 0, self._until or 0) > max(coverage.end, *map(self._end_of, shards)):
            yield f"the window ends after the log, which ends at {timestamp(coverage.end)}"

    def _group(self, change: Change, **values: str) -> tuple[str, ...]:
        if self._by_label:
            try:
                labels = _decode_labelled(change.object).metadata.labels
            except ValueError:
                labels = {}
            values |= {LABEL + key: str(value) for key, value in labels.items()}
        return tuple(values.get(group, "") for group in self._by)

    def _close(self, shard: Shard, name: str, end: int) -> None:
        # A watcher's first list has the starts of earlier work, but not the work that was deleted by then.
        start = self._coverage.starts[shard] if self._is_watched(shard) else 0
        start = start if self._since is None else self._since
        end = end if self._until is None else min(end, self._until)
        for since, rates in reversed(self._open.pop((shard, name), [])):
            if (elapsed := end - max(since, start)) > 0:
                for key, rate in rates:
                    self._sums[shard.cluster, *key] += rate * elapsed
            end = min(end, since)


class KueueMeter(Meter):
    """From reservation to release, by the Workload's own timestamps.

    Reclaimed pods and deletions have none, and take the time of their receipt. The stints of a
    reservation are charged only at its end, because one received late may begin after the release.
    """

    system, kind, groups = "kueue", kueue.WORKLOAD.id, ("cluster_queue", "namespace", "local_queue")

    def __init__(self, systems: Mapping[str, System], by: Sequence[str], since: int | None, until: int | None) -> None:
        super().__init__(systems, by, since, until)
        # Workloads that the log let go of without a deletion. If they return, they are not charged twice.
        self._charged_until: dict[str, int] = {}

    def folded(self, shard: Shard, engine: Engine, transition: Transition) -> None:
        kind, change, before, after, _ = transition
        if kind.id != self.kind or shard.system.name != self.system:
            return
        now, name = shard.now, change.name
        if after is None:
            self._close(shard, name, now)
            if before and change.uid and not change.counts:
                self._charged_until[change.uid] = now
            return
        was = kueue.quota_held(before) if before else None
        held = kueue.quota_held(after)
        if was is None or (was.cluster_queue, was.reserved_at) != (held.cluster_queue, held.reserved_at):
            self._close(shard, name, held.reserved_at or held.released_at or now)
            since = max(held.reserved_at or now, self._charged_until.pop(change.uid, 0))
        elif held.holding:
            since = now
        else:
            self._close(shard, name, held.released_at or now)
            return
        if held.cluster_queue:
            group = self._group(
                change, cluster_queue=held.cluster_queue, namespace=held.namespace, local_queue=held.local_queue
            )
            rates = [((*group, flavor, resource), amount) for flavor, resource, amount in held.amounts]
            stints = self._open.setdefault((shard, name), [])
            if not stints or stints[-1].rates != rates:
                stints.append(Stint(since, rates))
            if not held.holding:
                self._close(shard, name, held.released_at or now)


class CapsuleMeter(Meter):
    """A pool does not say when it granted a claim, so every change takes the time of its receipt."""

    system, kind, groups = "capsule", capsule.POOL.id, ("pool", "namespace")

    def folded(self, shard: Shard, engine: Engine, transition: Transition) -> None:
        kind, change, _, after, _ = transition
        if kind.id != self.kind or shard.system.name != self.system:
            return
        self._close(shard, change.name, shard.now)
        if after:
            rates = [
                ((*self._group(change, pool=change.name, namespace=namespace), "", resource), amount)
                for namespace, resource, amount in capsule.claimed(after)
            ]
            self._open[shard, change.name] = [Stint(shard.now, rates)]


METERS = {meter.system: meter for meter in (KueueMeter, CapsuleMeter)}
