"""What the rows share: a private Kafka, a folder, and the simulated logs."""

import os
import sys
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property
from itertools import count
from time import monotonic

import confluent_kafka
import psutil

from benchmarks import meter
from benchmarks.logs import Log
from streams.local.kafka import Broker
from streams.sequence.partitions import place_of
from streams.worker.changelog import Name
from tests.support.pipeline import Pipeline
from tests.support.process import ROOT, Kubefold, eventually

PATIENCE_SECONDS = 900


class Rig:
    def __init__(self, directory, seed, sizes, store_records, kube_state_metrics, quix_python, keep=None):
        self.directory, self.seed, self.sizes, self.store_records = directory, seed, sizes, store_records
        self.kube_state_metrics, self.quix_python, self.keep = kube_state_metrics, quix_python, keep
        self.output = directory / "output"  # of the last command
        self.environment = {name: value for name, value in os.environ.items() if not name.startswith("KUBEFOLD_")}
        self.environment["PYTHONPATH"] = str(ROOT)
        self.environment.pop("PYTHONDONTWRITEBYTECODE", None)  # Or each start would include compiling the source.
        self._numbers = count()
        self._logs = {}
        self._cleanup = ExitStack()

    def close(self):
        self._cleanup.close()

    @cached_property
    def broker(self):
        broker = Broker(self.directory / "kafka").start()
        self._cleanup.callback(broker.kill)
        return broker

    def unique(self, stem):
        return f"{stem}-{next(self._numbers)}"

    def log(self, size):
        if size not in self._logs:
            self._logs[size] = Log.of_kueue(size, self.seed)
        return self._logs[size]

    def clusters(self, size, number):
        """The same log under the names of several clusters, each in a partition of its own."""
        names = {place_of("kueue", name).partition: name for name in (f"cluster-{each}" for each in range(100))}
        return {name: self.log(size).of_cluster(name) for name in list(names.values())[:number]}

    def command(self, *args, times=1):
        return meter.run([sys.executable, "-m", "streams", *args], self.output, self.environment, times)

    @contextmanager
    def deployment(self):
        """Fresh topics. Whatever was started on them is killed at the end."""
        prefix = self.unique("bench")
        with Kubefold(self.directory / prefix) as kubefold:
            deployment = Deployment(self, kubefold, prefix)
            deployment.write()
            try:
                yield deployment
            except Exception as error:
                error.add_note(kubefold.logs())
                raise
        with deployment.admin() as admin:  # Or they would be part of the broker's CPU in later rows.
            admin.delete_topics([topic.name for topic in deployment.layout.topics()])

    def produce(self, messages):
        """Each is (topic, partition, value). Batches are like a watcher's, but come faster than anyone folds."""
        failures = []
        settings = {"compression.type": "zstd", "batch.size": 256 << 10, "linger.ms": 50, "enable.idempotence": True}
        producer = confluent_kafka.Producer(
            {
                "bootstrap.servers": self.broker.address,
                "queue.buffering.max.messages": 0,  # no limit
                "queue.buffering.max.kbytes": 8 << 20,
                "delivery.report.only.error": True,
                "on_delivery": lambda error, _: failures.append(error),
                **settings,
            }
        )
        for topic, partition, value in messages:
            # Quix Streams keeps state for each key. As in kubefold, a cluster's records share one.
            producer.produce(topic, value, b"cluster", partition)
        assert not producer.flush(PATIENCE_SECONDS) and not failures, failures[:1]

    def follow(self, topic, partitions, writers):
        """Gives each message from the start. Fails if one of the processes `writers` ends, or after a long time."""
        settings = {"group.id": "harness", "enable.auto.commit": False, "fetch.wait.max.ms": 200, "log_level": 0}
        settings["topic.metadata.refresh.interval.ms"] = 1000  # A peer may not have made the topic yet.
        with closing(confluent_kafka.Consumer({"bootstrap.servers": self.broker.address, **settings})) as consumer:
            eventually(lambda: topic in consumer.list_topics(timeout=10).topics, timeout=120, interval=0.5)
            consumer.assign([confluent_kafka.TopicPartition(topic, each, 0) for each in partitions])
            deadline = monotonic() + PATIENCE_SECONDS
            while monotonic() < deadline:
                if (message := consumer.poll(1)) is None:
                    assert all(each.returncode is None for each in writers), f"a writer of {topic} has ended"
                elif not message.error():
                    yield message
        raise TimeoutError(f"{topic} did not get what was expected in {PATIENCE_SECONDS} s")


class Deployment(Pipeline):
    def __init__(self, rig, kubefold, prefix):
        super().__init__(kubefold, rig.broker.address, prefix)
        self._rig = rig
        self._ends = {}

    def append(self, by_cluster):
        """Encoded records of Kueue."""
        topic, parts = self.layout.events("kueue"), {}
        for cluster, values in by_cluster.items():
            partition = place_of("kueue", cluster).partition
            parts[partition] = values
            self._ends[partition] = self._ends.get(partition, 0) + len(values)
        self._rig.produce((topic, partition, value) for partition, values in parts.items() for value in values)

    def await_tables(self):
        """Until the changelog has totals for all that was appended. Reading it costs the workers nothing."""
        behind, running = set(self._ends), [each for each in self.kubefold.processes if each.returncode is None]
        for message in self._rig.follow(self.layout.changelog("kueue"), behind, running):
            name = Name.parse(message.key().decode().rpartition("#")[0])
            if name and name.role == "totals" and name.offset == self._ends[name.partition]:
                behind.discard(name.partition)
                if not behind:
                    return

    def await_served(self, worker):
        """Until the worker's web view, too, has all that was appended."""

        def has_all():
            telemetry = worker.telemetry("kubefold_")
            logged, lag = (
                sum(value for name, value in telemetry.items() if name.startswith(f"kubefold_{family}"))
                for family in ("log_records_total", "partition_lag_records")
            )
            return telemetry["kubefold_ready"] and logged - lag == sum(self._ends.values())

        self.await_tables()
        eventually(has_all, PATIENCE_SECONDS, interval=0.25)

    def bytes_on_disk(self, topics="*"):
        folder = self._rig.broker.data_dir / "storage"
        return sum(each.stat().st_size for each in folder.glob(f"{self.layout.prefix}.{topics}/*.log"))


def cpu_with_checkpoint(workers):
    """Their CPU seconds once they have stored their state, as a peer has. SIGTERM has a folding process do so."""
    parents = [psutil.Process(each.process.pid) for each in workers]
    children = [child for parent in parents for child in parent.children()]
    for child in children:
        child.terminate()
    eventually(lambda: not any(child.is_running() for child in children), interval=0.01)
    return sum(sum(parent.cpu_times()[:4]) for parent in parents)
