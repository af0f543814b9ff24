"""A quarter of a year in a Kueue cluster, at a real cluster's pace, as a watcher logs it."""

from benchmarks.variety import VariedSimulation
from streams.local.simulation import Kueue
from streams.local.simulation.engine import START
from streams.local.simulation.watcher import SimulatedWatcher
from streams.rules import Rules

DAY = 86_400_000
DAYS = 90
_RECORDS_A_QUEUE = 10_000
_RECORDS_A_WORKLOAD = 560  # over all the days, of those that take one another's place


def quarter(count, seed, days=DAYS):
    """About `count` records in 90 days. With other `days`, the cluster and its first records stay the same."""
    queues, workloads = max(4, count // _RECORDS_A_QUEUE), count // _RECORDS_A_WORKLOAD
    simulation = VariedSimulation([Kueue(queues, workloads)], seed=seed, present=2 * START)
    watcher = SimulatedWatcher(simulation, {"kueue": Rules().systems["kueue"]})
    return watcher.records(START + days * DAY)
