"""Running `kubefold watch`, and reading what it has logged.

log = WatchedLog(kubefold, kafka.address, prefix)
watcher = log.watch(cluster.kubeconfig)
log.expect({created("default"): 1, gaps(): 0})
log.records(records.Listed)
"""

from streams.exposition.tables import Export, render, table_of
from streams.fold.state import State
from streams.kafka.connection import Connection
from streams.kafka.events import KafkaLog
from streams.kafka.layout import Layout
from streams.kafka.reader import Reader
from streams.rules import Rules
from streams.sequence.records import Record
from tests.support import eventually
from tests.support.folding import series
from tests.support.pipeline import Pipeline

EXPERIMENTS = "experiments.kubeflow.org"
TRIALS = "trials.kubeflow.org"


def install(cluster, kind="Experiment", versions=("v1beta1",)):
    return cluster.install_crd("kubeflow.org", kind, f"{kind.lower()}s", versions)


def experiment(name, namespace="default", kind="Experiment", **spec):
    metadata = {"name": name, "namespace": namespace}
    return {"apiVersion": "kubeflow.org/v1beta1", "kind": kind, "metadata": metadata, "spec": spec}


def live(namespace="default", status="Unknown"):
    return f'katib_experiments_current{{namespace="{namespace}",status="{status}"}}'


def created(namespace="default", kind="experiment"):
    return f'katib_{kind}_created_total{{namespace="{namespace}"}}'


def deleted(namespace="default"):
    return f'katib_experiment_deleted_total{{namespace="{namespace}"}}'


def watched(resource=EXPERIMENTS, scope="", system="katib"):
    return f'kubefold_source_watched{{resource="{resource}",scope="{scope}",system="{system}"}}'


def gaps(resource=EXPERIMENTS):
    return f'kubefold_source_gaps_total{{resource="{resource}",scope="",system="katib"}}'


def unwatched(reason, resource=EXPERIMENTS, system="katib"):
    return f'kubefold_source_unwatched_reason{{reason="{reason}",resource="{resource}",scope="",system="{system}"}}'


class WatchedLog:
    def __init__(self, kubefold, broker, prefix, systems=("katib",), rules=None):
        self.connection = Connection(broker, Layout(prefix))
        self.options = ["--broker", broker, "--topic-prefix", prefix]
        self.systems = systems
        self.rules = rules or Rules()
        self._kubefold = kubefold
        self.write = Pipeline(kubefold, broker, prefix).write

    def watch(self, kubeconfig, *options):
        """Returns once the topics are there and the watcher has read its position."""
        systems = ",".join(self.systems)
        watcher = self._kubefold.start(
            "watch", *self.options, "--kubeconfig", kubeconfig, "--systems", systems, *options
        )
        eventually(lambda: "publishing" in watcher.log() or watcher.returncode is not None, interval=0.02)
        assert watcher.returncode is None, watcher.log()
        return watcher

    def records(self, of_type=Record):
        with KafkaLog(self.connection, self.systems) as kafka_log:
            return [record for record in kafka_log.records() if isinstance(record, of_type)]

    def of_kind(self, of_type, kind="kubeflow.org/Experiment"):
        return [record for record in self.records(of_type) if record.kind == kind]

    def positions(self):
        with Reader(self.connection) as reader:
            return reader.latest(self.connection.layout.positions)

    def series(self):
        state = State(self.rules.systems)
        state.fold(self.records())
        return series(b"".join(render([table_of(state)], Export())).decode())

    def expect(self, wanted):
        """Wait until the log folds to these values. None stands for a series that is not there."""
        __tracebackhide__ = True

        def check():
            found = self.series()
            assert {name: found.get(name) for name in wanted} == wanted, f"{found} lacks {wanted}"

        eventually(check, timeout=45)
