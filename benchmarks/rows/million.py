"""A million live objects, on a broker with default limits. Each Workload of the large log is there 20 times."""

from itertools import islice
from time import perf_counter, sleep

from msgspec.structs import replace

from benchmarks import meter
from benchmarks.equality import compared, require_equal
from benchmarks.logs import LARGE, Log
from benchmarks.report import Result
from benchmarks.rig import PATIENCE_SECONDS
from streams.sequence import codec, records
from streams.systems.kueue import WORKLOAD
from tests.support.process import eventually

_COPIES = 20
_HEARTBEAT_SECONDS = 15


def million(rig):
    """1,000,000 live Workloads in 1,000 ClusterQueues

    A restart runs from starting a worker, after kill -9, until it has folded a new record and serves it.
    """
    whole = rig.log(LARGE)
    log = Log(whole.listed, whole.backlog[: 2 * len(whole.listed)])
    heartbeat = codec.decode(log.backlog[-1])
    heartbeat = records.Heartbeat(v=1, cluster="", system="kueue", time=heartbeat.time)
    restarts = []
    with rig.deployment() as deployment:
        worker = deployment.worker()
        for what, part in ("the list", log.listed), ("later events", log.backlog):
            values, total, began = _multiplied(part), 0, perf_counter()
            while some := list(islice(values, 100_000)):
                deployment.append({"": some})
                total += len(some)
            deployment.await_served(worker)
            yield Result(f"Folding {what}: {total:,} records", perf_counter() - began, "s")
            sleep(10)  # for a checkpoint that is due
            yield Result("Worker memory", meter.resident(worker.process.pid) / 2**20, "MiB")

            served = worker.metrics()
            worker.process.kill()
            began = perf_counter()
            worker = deployment.worker()
            deployment.append({"": [codec.encode(replace(heartbeat, time=0))]})
            deployment.await_served(worker)
            restarts.append(perf_counter() - began)
            assert eventually(worker.metrics, PATIENCE_SECONDS) == served, "a restart changed what is served"
        yield Result("Restart, after those events too", restarts[1], "s", target=10)
        yield Result("Restart, after the list alone", restarts[0], "s", target=10)
        require_equal("kubefold", compared(worker.series()), {name: _COPIES * n for name, n in log.expected.items()})

        sleep(10)
        size, cpu = deployment.bytes_on_disk(), meter.cpu(worker.process.pid)
        for _ in range(60 // _HEARTBEAT_SECONDS):
            heartbeat.time += 1000 * _HEARTBEAT_SECONDS
            deployment.append({"": [codec.encode(heartbeat)]})
            sleep(_HEARTBEAT_SECONDS)
        yield Result("Written in an idle minute", (deployment.bytes_on_disk() - size) / 1024, "KiB")
        yield Result("Worker CPU in an idle minute", meter.cpu(worker.process.pid) - cpu, "s")


def _multiplied(values):
    """A copy's resourceVersion lies between its original's and the next."""
    kinds = {}
    for record in map(codec.decode, values):
        if isinstance(record, records.ListStart):
            kinds[record.list] = record.kind
        if getattr(record, "kind", kinds.get(getattr(record, "list", None))) != WORKLOAD.id:
            made = [record]
        elif isinstance(record, records.ListStart):
            made = [replace(record, rv=(record.rv + 1) * _COPIES - 1)]
        elif isinstance(record, records.ListEnd):
            made = [replace(record, count=record.count * _COPIES)]
        else:
            made = [
                replace(record, name=f"{record.name}-{n}", uid=f"{record.uid[:-2]}{n:02}", rv=record.rv * _COPIES + n)
                for n in range(_COPIES)
            ]
        yield from map(codec.encode, made)
