"""The main job: `kubefold run` between a real API server and a real Prometheus, on its own private Kafka."""

import re
import signal
import socket

import pytest

from tests.support import capsule, katib, kueue
from tests.support.cluster import ControlPlane
from tests.support.pipeline import WorkerProcess
from tests.support.process import eventually
from tests.support.prometheus import Prometheus, job
from tests.support.schemas import assert_topics_match_schemas


def test_run_gives_prometheus_the_right_numbers_and_keeps_them_across_a_restart(kubefold, tmp_path):
    with ControlPlane(tmp_path / "cluster") as cluster:
        cluster.install_crd("kubeflow.org", "Experiment", "experiments", ["v1beta1"])
        cluster.install_crd("capsule.clastix.io", "ResourcePool", "resourcepools", ["v1beta2"], namespaced=False)
        cluster.install_crd(kueue.GROUP, "Workload", "workloads", ["v1beta2"])
        cluster.create_namespace("ml")
        kueue.create(cluster, katib.experiment("before", *katib.SUCCEEDED))
        arguments = "run", "--kubeconfig", cluster.kubeconfig, "--data-dir", tmp_path / "data"
        run = WorkerProcess(kubefold, *arguments)
        succeeded = 'katib_experiments_current{namespace="ml",status="Succeeded"}'
        assert eventually(lambda: run.series(succeeded), timeout=180) == {succeeded: 1}
        eventually(lambda: sum(run.series("kubefold_source_watched").values()) == 6)  # each, with Namespaces

        kueue.create(cluster, katib.experiment("failing", *katib.FAILED))
        cluster.delete(katib.experiment("before"))
        kueue.create(cluster, capsule.pool(hard={"cpu": "2"}, used={"cpu": "1875m"}))
        jobs = [kueue.admit(kueue.workload(f"job-{number}", namespace="ml"), "gpu") for number in range(3)]
        for each in jobs:
            kueue.create(cluster, each)
        kueue.update(cluster, kueue.finish(jobs[0]))

        expected = {
            'katib_experiments_current{status="Failed"}': 1,
            "katib_experiment_created_total": 1,
            "katib_experiment_failed_total": 1,
            "katib_experiment_deleted_total": 1,
            'capsule_pool_usage_percentage{pool="shared",resource="cpu"}': 93.75,
            'kueue_admitted_workloads_total{cluster_queue="gpu",replica_role="leader"}': 3,
            "kueue_admitted_active_workloads": 2,
            "kueue_reserving_active_workloads": 2,
            'kubefold_source_watched{resource="trials.kubeflow.org"}': 0,
            "count(katib_experiment_succeeded_total) or vector(0)": 0,
        }
        with Prometheus(tmp_path / "prometheus", [job("kubefold", run.address)]) as prometheus:

            def prometheus_has_them():
                assert {query: prometheus.value(query) for query in expected} == expected

            eventually(prometheus_has_them)
        assert sum(run.telemetry("rest_client_requests_total").values()) > 0

        broker = re.search(r"private Kafka is at (\S+),", run.process.log())[1]
        eventually(lambda: kubefold.run("replay", "--broker", broker).stdout == run.metrics())
        assert_topics_match_schemas(broker, "kubefold")

        run.process.signal(signal.SIGINT)
        assert run.process.wait() == 0
        assert "Traceback" not in run.process.log()
        # The archiver has had a last round, so the store answers while Kafka is down.
        stored = kubefold.run("get", "workloads", "-n", "ml", "-o", "name", "--store", tmp_path / "data/store")
        assert stored.stdout.split() == [f"workload.kueue.x-k8s.io/job-{number}" for number in range(3)]
        host, port = broker.split(":")
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection((host, int(port)))

        kueue.create(cluster, kueue.admit(kueue.workload("while-down", namespace="ml"), "gpu"))
        again = WorkerProcess(kubefold, *arguments)
        eventually(lambda: list(again.series("kueue_admitted_workloads_total").values()) == [4])
        assert again.series()['katib_experiment_deleted_total{namespace="ml"}'] == 1


def test_without_a_cluster_run_says_so_in_one_line_and_starts_no_kafka(kubefold, tmp_path):
    result = kubefold.run("run", "--listen", "127.0.0.1:0", "--data-dir", tmp_path / "data")

    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    assert "kubeconfig" in result.stderr
    assert not (tmp_path / "data").exists()
