"""The state that some records fold to: those of one partition in a worker, or of a whole log in a replay."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import msgspec

from streams.api.metrics import Labels, Metric
from streams.api.system import System
from streams.engine import health
from streams.engine.engine import Engine
from streams.engine.stores import Value
from streams.fold.shard import Observer, Shard
from streams.sequence.records import Malformed, Record

PLACES_KEPT = 20


class Damage(msgspec.Struct):
    """The malformed records of one partition: how many, and the offsets and causes of the latest."""

    system: str
    partition: int
    total: int = 0
    places: list[tuple[int, str]] = []


class Changed(NamedTuple):
    """Series of one metric that have changed, with None for those that are gone."""

    metric: Metric
    system: str
    cluster: str
    series: Iterable[tuple[Labels, Value | None]]  # to be read once, before the state changes
    guest: str = ""  # the `Guest.id`, for a configured metric that is folded in a built-in system's partition


class State:
    """With `keep_objects` it holds the body of every live object, as a snapshot needs."""

    def __init__(
        self, systems: Mapping[str, System], observer: Observer | None = None, *, keep_objects: bool = False
    ) -> None:
        self.systems, self.keep_objects = systems, keep_objects
        self.shards: dict[tuple[str, str], Shard] = {}
        self.damage: dict[tuple[str, int], Damage] = {}
        self._observer = observer

    def fold(self, records: Iterable[Record]) -> None:
        shard = None
        for record in records:
            if type(record) is Malformed:
                self._note(record)
                continue
            if shard is None or record.cluster != shard.cluster or record.system != shard.system.name:
                shard = self.shard(record.system, record.cluster)
            shard.apply(record)

    def apply(self, record: Record, offset: int) -> None:
        """As `fold`, for an observer that wants each change's offset."""
        if type(record) is Malformed:
            self._note(record)
        else:
            self.shard(record.system, record.cluster).apply(record, offset)

    def shard(self, system: str, cluster: str) -> Shard:
        if (system, cluster) not in self.shards:
            self.shards[system, cluster] = Shard(
                self.systems[system], cluster, self._observer, keep_objects=self.keep_objects
            )
        return self.shards[system, cluster]

    def object_count(self) -> int:
        sequencers = [shard.sequencer for shard in self.shards.values()]
        live = sum(len(entries) for each in sequencers for entries in each.objects.values())
        return live + sum(len(listing.changed) for each in sequencers for listing in each.lists.values())

    def series_count(self) -> int:
        return sum(engine.series.series_count() for shard in self.shards.values() for engine in shard.engines.values())

    def engines(self) -> Iterator[tuple[Shard, Engine]]:
        """Those whose series are served: not a guest's, if the cluster has its kind in `custom` too."""
        for shard in self.shards.values():
            custom = self.shards.get(("custom", shard.cluster))
            in_custom = custom.sequencer.objects if custom else ()
            yield from ((shard, engine) for engine in shard.engines.values() if engine.id not in in_custom)

    def changes(self, *, everything: bool = False) -> Iterator[Changed]:
        """What changed since the last call, or every series."""
        for shard in self.shards.values():
            yield from shard_changes(shard, everything=everything)
        for each in self.damage.values():
            yield Changed(health.MALFORMED, each.system, "", [((each.system, str(each.partition)), each.total)])

    def _note(self, record: Malformed) -> None:
        key = record.system, record.partition
        damage = self.damage.setdefault(key, Damage(*key))
        if record.total:
            damage.total = max(damage.total, record.total)
        else:
            damage.total += 1
            damage.places = [*damage.places, (record.offset, record.cause)][-PLACES_KEPT:]


def shard_changes(shard: Shard, *, everything: bool = False) -> Iterator[Changed]:
    shard.settle()
    for engine in shard.engines.values():
        for metric, series in engine.series.drain(everything=everything):
            yield Changed(metric, shard.system.name, shard.cluster, series, engine.id)
