"""A real API server that holds simulated Workloads, and the two exporters that watch it.

Workloads are written straight to etcd. The API server lists them and sends their watch events as it does any
other's, and two cores could not take its writes at the rates and sizes that are wanted here.
"""

import re
from base64 import b64encode
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from time import monotonic, sleep

import orjson
import urllib3

from benchmarks import meter
from benchmarks.equality import require_equal
from benchmarks.logs import kueue_activity
from benchmarks.rig import PATIENCE_SECONDS
from tests.support.cluster import ControlPlane
from tests.support.folding import series
from tests.support.process import Process, eventually, free_port

CONFIG = Path(__file__).with_name("workloads.yaml")
GROUP, VERSION = "kueue.x-k8s.io", "v1beta2"
_TRANSACTION_SIZE = 128  # the most that etcd takes


def workload_activity(size, seed):
    """The live Workloads, and an iterator of what happens to them next."""
    live, later = (filter(_is_workload, events) for events in kueue_activity(size, seed))
    return [event.object for event in live], later


def _is_workload(event):
    return b'"kind":"Workload"' in event.body[:80]


class Cluster(ControlPlane):
    def __init__(self, rig):
        super().__init__(rig.directory / rig.unique("cluster"))
        self._etcd = urllib3.connection_from_url(self.etcd_url, timeout=120)

    def serve(self, workloads):
        """The objects go in first, so that the API server reads them in one list."""
        puts = ({"request_put": _entry(each)} for each in workloads)
        while some := list(islice(puts, _TRANSACTION_SIZE)):
            self._call("txn", {"success": some})
        self.install_crd(GROUP, "Workload", "workloads", [VERSION])

    def write(self, workload):
        self._call("put", _entry(workload))

    def play(self, events, rate):
        """Evenly spaced, at `rate` a second if the machine can. Returns the rate that was reached."""
        began = monotonic()
        for number, event in enumerate(events):
            sleep(max(0, began + number / rate - monotonic()))
            if event.type == "DELETED":
                self._call("deleterange", {"key": _entry(event.object)["key"]})
            else:
                self.write(event.object)
        return len(events) / (monotonic() - began)

    def _call(self, method, body):
        response = self._etcd.urlopen("POST", f"/v3/kv/{method}", orjson.dumps(body))
        assert response.status == 200, response.data


def _entry(workload):
    metadata = workload["metadata"]
    metadata.pop("resourceVersion", None)
    key = f"/registry/{GROUP}/workloads/{metadata['namespace']}/{metadata['name']}"
    return {"key": b64encode(key.encode()).decode(), "value": b64encode(orjson.dumps(workload)).decode()}


class Exporter:
    def __init__(self, url, pids):
        self.url, self.pids = f"{url}/metrics", pids

    def cpu(self):
        return {part: meter.cpu(pid) for part, pid in self.pids.items()}

    def series(self):
        return configured_series(meter.timed_get(self.url)[1])

    def await_workloads(self, number):
        def has_all():
            return meter.timed_get(self.url)[1].count(b"\nworkload_priority{") == number

        eventually(has_all, PATIENCE_SECONDS, interval=3)


def configured_series(scrape):
    return series(scrape.decode(), "workload_")


def await_equal(ours, theirs):
    def equal():
        require_equal("kubefold", ours.series(), theirs.series())

    eventually(equal, timeout=120, interval=2)


@contextmanager
def kubefold(rig, cluster):
    with rig.deployment() as deployment:
        worker = deployment.worker("--config", CONFIG)
        watcher = deployment.start("watch", "--config", CONFIG, "--systems=custom", "--kubeconfig", cluster.kubeconfig)
        yield Exporter(worker.url, {"watcher": watcher.pid, "worker": worker.process.pid})


@contextmanager
def kube_state_metrics(rig, cluster):
    port = free_port()
    command = [
        rig.kube_state_metrics,
        f"--kubeconfig={cluster.kubeconfig}",
        "--custom-resource-state-only",
        f"--custom-resource-state-config-file={CONFIG}",
        *("--host=127.0.0.1", f"--port={port}"),
        *("--telemetry-host=127.0.0.1", f"--telemetry-port={free_port()}"),
    ]
    process = Process(command, rig.directory / f"{rig.unique('kube-state-metrics')}.log")
    try:
        yield Exporter(f"http://127.0.0.1:{port}", {"all": process.pid})
        assert not (errors := re.findall(r"(?m)^E\d{4} .*", process.log())), errors[0]
    finally:
        process.kill()
