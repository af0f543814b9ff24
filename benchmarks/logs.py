"""Simulated activity as a watcher logs it. Objects are 2 to 4 KB, and go through whole life cycles."""

from collections import deque
from functools import cache, cached_property
from itertools import islice
from typing import NamedTuple

import orjson
from msgspec.structs import replace

from benchmarks.equality import recount
from benchmarks.variety import VariedSimulation
from streams.local.simulation import Event, Kueue
from streams.local.simulation.engine import START
from streams.local.simulation.watcher import SimulatedWatcher
from streams.rules import Rules
from streams.sequence import codec, records

_WARM_UP_MS = 15 * 60_000
_FOR_EVER = START * 2


class Size(NamedTuple):
    cluster_queues: int
    workloads: int
    events: int

    def __str__(self):
        return f"{self.workloads:,} Workloads"


SMALL = Size(100, 5_000, 20_000)
LARGE = Size(1_000, 50_000, 200_000)
SMALL_AND_LONG = SMALL._replace(events=LARGE.events)


def in_full_swing(activity, seed):
    """A simulation in which objects are at every stage of their lives."""
    simulation = VariedSimulation([activity], seed=seed)
    deque(simulation.events(until=START + _WARM_UP_MS), maxlen=0)
    return simulation


def kueue_in_full_swing(size, seed):
    return in_full_swing(Kueue(size.cluster_queues, size.workloads), seed)


@cache
def kueue_activity(size, seed):
    """What an API server would send: an ADDED event for each live object, and then at least `size.events` more."""
    simulation = kueue_in_full_swing(size, seed)
    live = [Event("ADDED", simulation.now, orjson.dumps(each)) for each in simulation.objects()]
    return live, list(islice(simulation.events(), max(size.events, 30_000)))


class Log:
    """Encoded records of one system: a first list, and then a backlog of events. Each part ends with a mark."""

    def __init__(self, listed, backlog):
        self.listed, self.backlog = listed, backlog

    @classmethod
    def watched(cls, simulation, system, events):
        watcher = SimulatedWatcher(simulation, {system.name: system})
        listed = _marked(watcher.records(simulation.now))
        return cls(listed, _marked(islice(watcher.records(_FOR_EVER), events)))

    @classmethod
    def of_kueue(cls, size, seed):
        return cls.watched(kueue_in_full_swing(size, seed), Rules().systems["kueue"], size.events)

    @cached_property
    def expected(self):
        return recount(map(orjson.loads, self.listed + self.backlog))

    def of_cluster(self, cluster):
        def renamed(part):
            return [codec.encode(replace(codec.decode(each), cluster=cluster)) for each in part]

        log = Log(renamed(self.listed), renamed(self.backlog))
        log.expected = self.expected
        return log


def _marked(made):
    encoded = list(map(codec.encode, made))
    last = codec.decode(encoded[-1])
    return [*encoded, codec.encode(records.Heartbeat(v=1, cluster="", system=last.system, time=last.time))]
