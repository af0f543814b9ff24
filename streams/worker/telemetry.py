"""/telemetry: what is true of this worker, or of this moment, and so cannot be in /metrics."""

from collections.abc import Callable, Iterator
from time import time

from prometheus_client import CollectorRegistry, Metric, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from streams.exposition.sources import source_health
from streams.worker.follower import Follower
from streams.worker.supervisor import Supervisor


class WorkerCollector(Collector):
    def __init__(self, follower: Callable[[], Follower], supervisor: Supervisor) -> None:
        self._follower, self._supervisor = follower, supervisor

    def collect(self) -> Iterator[Metric]:
        follower = self._follower()
        yield GaugeMetricFamily("kubefold_ready", "1 if this worker serves /metrics.", not follower.not_ready())
        yield CounterMetricFamily(
            "kubefold_folding_restarts", "Times that the folding process failed.", self._supervisor.restarts
        )

        place = ("system", "partition")
        lag = GaugeMetricFamily("kubefold_partition_lag_records", "Records not yet in the tables.", labels=place)
        logged = CounterMetricFamily("kubefold_log_records", "Records ever written to the log.", labels=place)
        for each, records in follower.lag().items():
            lag.add_metric((each.system, str(each.partition)), records)
            logged.add_metric((each.system, str(each.partition)), follower.log_ends[each])
        yield lag
        yield logged

        stale = GaugeMetricFamily("kubefold_source_stale", "1 if a watched resource has not been heard of for 45 s.")
        for source in source_health((follower.served or follower.newest).tables()):
            labels = {"system": source.system, "resource": source.resource, "scope": source.scope}
            labels |= {"cluster": source.cluster} if source.cluster else {}
            stale.add_sample(stale.name, labels, source.is_stale(time()))
        yield stale


def register_telemetry(registry: CollectorRegistry, follower: Callable[[], Follower], supervisor: Supervisor) -> None:
    registry.register(WorkerCollector(follower, supervisor))
    ProcessCollector("kubefold_folding", pid=lambda: supervisor.pid, registry=registry)
