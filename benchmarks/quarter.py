"""A quarter of a year in a Kueue cluster, at a real cluster's pace, as a watcher logs it."""

import re
from zlib import crc32

from msgspec import Raw

from streams.local.simulation import Kueue, Simulation
from streams.local.simulation.engine import START
from streams.local.simulation.watcher import SimulatedWatcher
from streams.rules import Rules
from streams.sequence.records import ObjectRecord

DAY = 86_400_000
DAYS = 90
_RECORDS_A_WORKLOAD = 1000  # over all the days, of those that take one another's place
_MEMORY = re.compile(rb'("memory":")(\d+)Gi"')


def quarter(count, seed, days=DAYS):
    """About `count` records in 90 days. With other `days`, the cluster and its first records stay the same."""
    workloads = count // _RECORDS_A_WORKLOAD
    simulation = Simulation([Kueue(max(4, workloads // 10), workloads)], seed=seed, present=2 * START)
    watcher = SimulatedWatcher(simulation, {"kueue": Rules().systems["kueue"]})
    for record in watcher.records(START + days * DAY):
        if isinstance(record, ObjectRecord) and record.kind.endswith("/Workload"):
            record.object = _with_own_size(record)
        yield record


def _with_own_size(record):
    """The simulation has a few pod templates, which would flatter both caches and compression."""
    share = 512 + crc32(record.uid.encode()) % 512
    return Raw(_MEMORY.sub(lambda match: b'%b%dMi"' % (match[1], int(match[2]) * share), bytes(record.object)))
