"""The Helm chart and the Compose file as their own tools read them, and their containers as local processes.

manifests = render(watcher={"systems": ["kueue"]})       # values; the required ones are filled in
container = only(manifests, "Deployment", "-worker")["spec"]["template"]["spec"]["containers"][0]
with Containers(tmp_path) as containers:
    worker = containers.start(container["args"], {...})  # .address is where it listens instead of 0.0.0.0:6066
"""

import json
import os
import subprocess
import sys
from base64 import b64decode
from pathlib import Path

import yaml

from tests.support.process import ROOT, Process, eventually, free_port, scrape
from tests.support.tools import tool

CHART = ROOT / "deploy/helm/kubefold"
REQUIRED_VALUES = "--set=image.repository=registry.example/kubefold"
LISTEN = "0.0.0.0:6066", "[::]:6066"  # of Compose, and of the chart


def helm(*args, **values):
    values = {"kafka": {"broker": "kafka:9092"}} | values
    command = [tool("helm"), *args, REQUIRED_VALUES, "--values=-"]
    return subprocess.run(command, input=json.dumps(values), capture_output=True, text=True, timeout=120)


def render(release="kubefold", **values):
    done = helm("template", release, CHART, "--namespace=metrics", **values)
    assert done.returncode == 0, done.stderr
    return [manifest for manifest in yaml.safe_load_all(done.stdout) if manifest]


def only(manifests, kind, suffix=""):
    (found,) = (each for each in manifests if each["kind"] == kind and each["metadata"]["name"].endswith(suffix))
    return found


def compose_services(*options, **environment):
    """Those that `docker compose OPTIONS up` would start."""
    command = [tool("docker-compose"), f"--file={ROOT / 'docker-compose.yml'}", *options, "config", "--format=json"]
    environment = {"HOME": "/home/someone"} | {name: str(value) for name, value in environment.items()}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)["services"]


class Containers:
    """Runs the image's entry point with a container's arguments, and no environment but the container's."""

    def __init__(self, directory):
        self.directory = Path(directory)
        self.disk = self.directory / "disk"  # their working, home and temporary folder
        self.disk.mkdir()
        self._processes = []

    def start(self, args, environment):
        assert environment["KUBEFOLD_LISTEN"] in LISTEN
        address = f"127.0.0.1:{free_port()}"
        local = {"KUBEFOLD_LISTEN": address, "HOME": self.disk, "PATH": os.defpath}
        process = Process(
            ["env", f"--chdir={self.disk}", Path(sys.executable).with_name("kubefold"), *args],
            self.directory / f"{len(self._processes)}-{args[0]}.log",
            {name: str(value) for name, value in ({"TMPDIR": self.disk} | environment | local).items()},
        )
        process.address = address
        self._processes.append(process)
        return process

    def start_pod(self, pod, read, **environment):
        """`read(kind, name)` gives the text under each key of a Secret or ConfigMap that the pod mounts."""
        (container,) = pod["containers"]
        root = self.directory / f"root-{len(self._processes)}"
        volumes = {volume["name"]: volume for volume in pod["volumes"]}
        for mount in container["volumeMounts"]:
            folder = root / mount["mountPath"].lstrip("/")
            folder.mkdir(parents=True)
            for name, text in _files(volumes[mount["name"]], read).items():
                (folder / name).write_text(text)
        declared = {each["name"]: each["value"].replace("/etc/", f"{root}/etc/") for each in container["env"]}
        return self.start(container["args"], declared | environment)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._processes:
            process.kill()


def wait_until_ready(process, path="/readyz", ca=None):
    def ready():
        if process.returncode is not None:
            raise RuntimeError(f"it exited with status {process.returncode}:\n{process.log()}")
        scrape(f"{'https' if ca else 'http'}://{process.address}{path}", ca=ca)

    eventually(ready, timeout=120)


def _files(volume, read):
    if "emptyDir" in volume or "persistentVolumeClaim" in volume:
        return {}
    if "configMap" in volume:
        return read("ConfigMap", volume["configMap"]["name"])
    secrets = [source["secret"] for source in volume["projected"]["sources"]]
    return {item["path"]: read("Secret", each["name"])[item["key"]] for each in secrets for item in each["items"]}


def scrape_job(endpoint, path, target, token):
    """What the Prometheus operator makes of a ScrapeConfig's spec, or of a PodMonitor's endpoint."""
    return {
        "job_name": f"operator{path}",
        "metrics_path": path,
        "honor_labels": endpoint["honorLabels"],
        "authorization": {"credentials": token},
        "static_configs": [{"targets": [target]}],
        "relabel_configs": [
            {"action": each["action"], "target_label": each["targetLabel"], "replacement": each["replacement"]}
            for each in endpoint["relabelings"]
        ],
    }


def decoded(obj):
    """The text under each key of a Secret or ConfigMap."""
    data = obj["data"]
    return {key: b64decode(value).decode() for key, value in data.items()} if obj["kind"] == "Secret" else data


def pod_of(manifests, component):
    return only(manifests, "Deployment", f"-{component}")["spec"]["template"]["spec"]
