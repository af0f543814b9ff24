"""Everything that a chaos run starts, and the questions that faults ask of it."""

import random
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

from streams.kafka.reader import Reader
from streams.sequence import codec
from streams.sequence.partitions import place_of
from streams.sequence.records import Seen
from streams.systems.katib import TRIAL
from tests.chaos.load import NAMESPACES, QUEUES, WEIGHTS, Load, config_reading
from tests.chaos.scraper import CLUSTERS, Scraper, recounted
from tests.support import kueue
from tests.support.cluster import ControlPlane
from tests.support.folding import series
from tests.support.kafka import KafkaCluster
from tests.support.pipeline import Pipeline
from tests.support.process import Kubefold, eventually

# Enough objects for a checkpoint of several records, and for a rebuild or trim that can be caught half-way.
BALLAST_OBJECTS = 40_000
BALLAST = place_of("katib", "ballast")


class World:
    def __init__(self, directory, seed, *, has_time):
        """`has_time` allows the variants of faults that take a minute to mend."""
        self.has_time = has_time
        self.directory, self.chance = Path(directory), random.Random(seed)
        self.malformed = self.poisoned = 0
        self.recoveries = []
        self.paused = None
        self._seed = seed

    @contextmanager
    def running(self):
        with ExitStack() as stack:
            self.kafka = stack.enter_context(KafkaCluster(self.directory / "kafka"))
            self.cluster = stack.enter_context(ControlPlane(self.directory / "cluster"))
            self.kubefold = stack.enter_context(Kubefold(self.directory / "kubefold"))
            self.pipeline = Pipeline(self.kubefold, self.kafka.address, "chaos")
            self._prepare()
            self.load = Load(self.cluster, self._seed)
            self.watchers = {name: self.start_watcher(name) for name in CLUSTERS}
            self.workers = [self.pipeline.worker(*self.options) for _ in range(2)]
            for worker in self.workers:
                eventually(lambda worker=worker: self._is_watching(worker), timeout=120)
            self.scraper = stack.enter_context(Scraper(self.serving_workers, self.load))
            yield self

    @property
    def options(self):
        return "--config", self.config

    @property
    def other_config(self):
        return next(each for each in self._configs if each != self.config)

    def start_watcher(self, name, config=None, env=None):
        source = "--kubeconfig", self.cluster.kubeconfig, "--cluster", name, "--systems", "katib,kueue"
        return self.kubefold.start("watch", *self.pipeline.options, *source, "--config", config or self.config, env=env)

    def join(self, count=1):
        """As behind a load balancer, a worker gets scrapes once it has been ready."""
        for worker in [self.pipeline.worker(*self.options) for _ in range(count)]:
            eventually(worker.metrics, timeout=180)
            self.workers.append(worker)

    def gaps(self, cluster):
        found = eventually(lambda: self.workers[0].series("kubefold_source_gaps_total"), timeout=120)
        return sum(value for name, value in found.items() if f'cluster="{cluster}"' in name)

    def add_ballast(self, count):
        def record():
            name = self.chance.randbytes(20).hex()
            body = codec.encode_object({"metadata": {"name": name, "namespace": "ballast"}})
            about = {"kind": TRIAL.id, "name": f"ballast/{name}", "uid": self.chance.randbytes(32).hex()}
            return Seen(v=1, cluster="ballast", system="katib", time=int(time.time() * 1000), object=body, **about)

        self.ballast += count
        self.pipeline.write(*(record() for _ in range(count)))

    def serving_workers(self):
        """Those that a load balancer would try."""
        return [worker for worker in self.workers if worker.process.returncode is None and worker is not self.paused]

    def wait_for_unfinished_work(self):
        """Returns at a moment when writes have been made that the numbers do not yet show."""

        def unfinished():
            written = self.load.expected()
            return self._lacks(self.serving_workers()[0], written)

        eventually(unfinished, timeout=30, interval=0.02)

    def wait_until_shown(self, written):
        eventually(lambda: not any(self._lacks(worker, written) for worker in self.serving_workers()), timeout=120)

    def assert_exact(self):
        """With the load stopped, every worker comes to the recount."""
        expected = self.load.expected()

        def exact():
            for worker in self.workers:
                assert worker.process.returncode is None, f"a worker has exited:\n{worker.process.log()[-2000:]}"
                text = worker.metrics()
                for name, served in recounted(text).items():
                    assert served == expected, f"{name}: too much {served - expected}, too little {expected - served}"
                assert sum(series(text, "kubefold_malformed_records_total").values()) == self.malformed
                assert sum(series(text, "kubefold_set_aside_records_total").values()) == self.poisoned
                assert sum(series(text, "katib_trials_current").values()) == self.ballast
                assert self._is_watching(worker)

        eventually(exact, timeout=180, interval=0.2)
        self.load.settled()

    def compacted_records(self):
        """How many records Kafka has really removed from the changelogs."""
        removed = 0
        with Reader(self.pipeline.connection) as reader:
            for place in self.pipeline.layout.places:
                where = self.pipeline.layout.changelog(place.system), place.partition
                span = reader.span(*where)
                removed += span.end - sum(map(len, reader.messages(*where, span)))
        return removed

    def _lacks(self, worker, written):
        totals = {key: value for key, value in written.items() if key[0].endswith("_total")}
        served = recounted(worker.metrics(timeout=2)).values()
        return any(each[key] < value for each in served for key, value in totals.items())

    def _is_watching(self, worker):
        watched = worker.series("kubefold_source_watched")
        needed = [value for name, value in watched.items() if '"experiments.kube' in name or '"workloads.' in name]
        return needed == [1] * 2 * len(CLUSTERS)

    def _prepare(self):
        self._configs = [self.directory / f"{field}.yaml" for field in WEIGHTS]
        for path, field in zip(self._configs, WEIGHTS, strict=True):
            path.write_text(config_reading(field))
        self.config = self._configs[0]
        install = self.cluster.install_crd
        self.crds = [
            install("kubeflow.org", "Experiment", "experiments", ["v1beta1"]),
            install(kueue.GROUP, "Workload", "workloads", ["v1beta2"]),
        ]
        install(kueue.GROUP, "ClusterQueue", "clusterqueues", ["v1beta2"], namespaced=False)
        for namespace in NAMESPACES:
            self.cluster.create_namespace(namespace)
        for queue in QUEUES:
            kueue.create(self.cluster, kueue.cluster_queue(queue))
        # An administrator's topics, with segments so short that compaction runs all the time.
        wanted = {
            topic.name: {
                "num_partitions": topic.partitions,
                "replication_factor": 3,
                "configs": topic.settings(3) | ({"segment.ms": "3000"} if topic.advised else {}),
            }
            for topic in self.pipeline.layout.topics()
        }
        with self.pipeline.admin() as admin:
            eventually(lambda: len(admin.describe_cluster()["brokers"]) == 3)
            admin.create_topics(wanted)
        self.ballast = 0
        self.add_ballast(BALLAST_OBJECTS)
