"""The state that some records fold to: those of one partition in a worker, or of a whole log in a replay."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import msgspec

from streams.api.metrics import Labels, Metric
from streams.api.system import System
from streams.engine import health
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


class State:
    def __init__(self, systems: Mapping[str, System], observer: Observer | None = None) -> None:
        self.systems = systems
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

    def shard(self, system: str, cluster: str) -> Shard:
        if (system, cluster) not in self.shards:
            self.shards[system, cluster] = Shard(self.systems[system], cluster, self._observer)
        return self.shards[system, cluster]

    def object_count(self) -> int:
        shards = self.shards.values()
        live = sum(len(objects.entries) for shard in shards for objects in shard.objects.values())
        return live + sum(len(each.changed) for shard in shards for each in shard.lists.values())

    def series_count(self) -> int:
        return sum(shard.ledger.series_count() for shard in self.shards.values())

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
    for metric, series in shard.ledger.drain(everything=everything):
        yield Changed(metric, shard.system.name, shard.cluster, series)
