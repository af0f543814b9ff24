"""Names and pieces of objects that several activities use."""

from collections.abc import Mapping, Sequence
from functools import cache

from streams.local.simulation.engine import Object

TEAMS = ("vision", "speech", "language", "robotics", "search", "ads", "fraud", "forecasting")
GPU = "nvidia.com/gpu"


def nth(names: Sequence[str], index: int) -> str:
    """Numbered once the names run out."""
    turn, place = divmod(index, len(names))
    return f"{names[place]}-{turn + 1}" if turn else names[place]


def quantities(amounts: Mapping[str, int]) -> dict[str, str]:
    """Amounts of memory are in GiB."""
    return {name: f"{amount}Gi" if amount and "memory" in name else str(amount) for name, amount in amounts.items()}


def owned_by(api_version: str, kind: str, name: str, uid: str) -> list[Object]:
    owner = {"apiVersion": api_version, "kind": kind, "name": name, "uid": uid}
    return [owner | {"controller": True, "blockOwnerDeletion": True}]


def requests(cores: int, gpus: int = 0) -> dict[str, int]:
    return {"cpu": cores, "memory": 4 * cores} | ({GPU: gpus} if gpus else {})


@cache
def pod_spec(task: str, cores: int, gpus: int = 0) -> Object:
    """Shared between objects, so never change it."""
    resources = quantities(requests(cores, gpus))
    container = {
        "name": task,
        "image": f"registry.example.com/ml/{task}:2.14.1",
        "imagePullPolicy": "IfNotPresent",
        "command": ["python", "-m", task],
        "args": ["--config=/etc/job/config.yaml", "--checkpoints=/data/checkpoints"],
        "env": [
            {"name": "OMP_NUM_THREADS", "value": str(cores)},
            {"name": "TRACKING_TOKEN", "valueFrom": {"secretKeyRef": {"name": "tracking", "key": "token"}}},
        ],
        "resources": {"requests": resources, "limits": resources},
        "volumeMounts": [{"name": "data", "mountPath": "/data"}],
        "terminationMessagePath": "/dev/termination-log",
        "terminationMessagePolicy": "File",
    }
    return {
        "containers": [container],
        "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "datasets"}}],
        "dnsPolicy": "ClusterFirst",
        "restartPolicy": "Never",
        "schedulerName": "default-scheduler",
        "terminationGracePeriodSeconds": 30,
    }
