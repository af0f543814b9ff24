"""Node Feature Discovery: Nodes that join, get their labels, have their kernel upgraded, and are replaced."""

from dataclasses import dataclass

from streams.local.simulation.engine import Object, Process, Simulation
from streams.local.simulation.parts import GPU, owned_by

API = "nfd.k8s-sigs.io/v1alpha1"
_NAMESPACE = "node-feature-discovery"
_OWNS, _FEATURE = "nfd.node.kubernetes.io/", "feature.node.kubernetes.io/"
_NODES_IN_A_RACK = 24
_KERNELS = ("6.8.0-51", "6.8.0-52", "6.11.0-13")
_FLAGS = ("ADX", "AESNI", "AVX", "AVX2", "AVX512BW", "AVX512F", "FMA3", "SHA")
_NVIDIA = [{"feature": "pci.device", "matchExpressions": {"vendor": {"op": "In", "value": ["10de"]}}}]


@dataclass(frozen=True)
class NFD:
    """Exactly `nodes` are alive, each with a NodeFeature. Every 24 have a NodeFeatureGroup for their GPU Nodes."""

    nodes: int = 24

    def start(self, simulation: Simulation) -> None:
        simulation.spawn(_rule(simulation))
        for slot in range(self.nodes):
            if slot % _NODES_IN_A_RACK == 0:
                metadata = {"name": f"gpu-rack-{slot // _NODES_IN_A_RACK + 1}", "namespace": _NAMESPACE}
                spec = {"featureGroupRules": [{"name": "gpu", "matchFeatures": _NVIDIA}]}
                group = simulation.create(API, "NodeFeatureGroup", metadata, lasting=True, spec=spec)
            simulation.spawn(_nodes(simulation, group if slot % 3 == 0 else None))


def _rule(simulation: Simulation) -> Process:
    rule: Object = {"name": "gpu", "labels": {"gpu": "true"}, "matchFeatures": _NVIDIA}
    obj = simulation.create(API, "NodeFeatureRule", {"name": "accelerators"}, lasting=True, spec={"rules": [rule]})
    while True:
        yield simulation.work(2400)
        rule["vars"] = {"revision": str(obj["metadata"]["generation"])}
        simulation.update(obj, spec=True)


def _nodes(simulation: Simulation, gpu_group: Object | None) -> Process:
    while True:
        node = _create_node(simulation, "gpu" if gpu_group else "general")
        member, kernel = {"name": node["metadata"]["name"]}, simulation.random.choice(_KERNELS[:-1])
        yield simulation.about(20)
        feature = _create_feature(simulation, node, kernel)
        yield simulation.about(1)
        _label(simulation, node, kernel, has_gpu=bool(gpu_group))
        if gpu_group:
            simulation.update_status(gpu_group, nodes=[*gpu_group.get("status", {}).get("nodes", ()), member])
        yield simulation.work(2400)
        feature["spec"] = _features(_KERNELS[-1])
        simulation.update(feature, spec=True)
        yield simulation.about(1)
        _label(simulation, node, _KERNELS[-1], has_gpu=bool(gpu_group))
        yield simulation.work(2400)
        simulation.delete(node)
        simulation.delete(feature)
        if gpu_group:
            simulation.update_status(gpu_group, nodes=[each for each in gpu_group["status"]["nodes"] if each != member])


def _create_node(simulation: Simulation, pool: str) -> Object:
    name = simulation.name(pool)
    labels = {
        "kubernetes.io/arch": "amd64",
        "kubernetes.io/os": "linux",
        "kubernetes.io/hostname": name,
        "node.kubernetes.io/instance-type": f"{pool}-64",
        "topology.kubernetes.io/zone": simulation.random.choice(("zone-a", "zone-b", "zone-c")),
    }
    metadata = {"name": name, "labels": labels, "annotations": {"node.alpha.kubernetes.io/ttl": "0"}}
    capacity = {"cpu": "64", "memory": "263921908Ki", "ephemeral-storage": "507930276Ki", "pods": "110"}
    conditions = [
        simulation.condition("MemoryPressure", False, "KubeletHasSufficientMemory", "kubelet has sufficient memory"),
        simulation.condition("DiskPressure", False, "KubeletHasNoDiskPressure", "kubelet has no disk pressure"),
        simulation.condition("Ready", True, "KubeletReady", "kubelet is posting ready status"),
    ]
    status = {
        "capacity": capacity,
        "allocatable": capacity | {"cpu": "63500m"},
        "conditions": [each | {"lastHeartbeatTime": simulation.timestamp} for each in conditions],
        "addresses": [{"type": "Hostname", "address": name}],
        "nodeInfo": {
            "architecture": "amd64",
            "bootID": simulation.uid(),
            "systemUUID": simulation.uid(),
            "containerRuntimeVersion": "containerd://2.1.4",
            "kubeletVersion": "v1.34.1",
            "operatingSystem": "linux",
            "osImage": "Ubuntu 24.04.3 LTS",
        },
    }
    return simulation.create("v1", "Node", metadata, spec={"providerID": f"example://{name}"}, status=status)


def _create_feature(simulation: Simulation, node: Object, kernel: str) -> Object:
    name = node["metadata"]["name"]
    metadata = {
        "name": name,
        "namespace": _NAMESPACE,
        "labels": {f"{_OWNS}node-name": name},
        "annotations": {f"{_OWNS}worker.version": "v0.18.3" if simulation.chance(0.2) else "v0.19.0"},
        "ownerReferences": owned_by("v1", "Pod", simulation.name("nfd-worker"), simulation.uid()),
    }
    return simulation.create(API, "NodeFeature", metadata, spec=_features(kernel))


def _labels(kernel: str) -> dict[str, str]:
    return {f"cpu-cpuid.{flag}": "true" for flag in _FLAGS} | {"kernel-version.full": kernel}


def _features(kernel: str) -> Object:
    devices = [{"attributes": {"class": kind, "vendor": "8086", "device": "1237"}} for kind in ("0200", "0108")]
    features = {
        "flags": {"cpu.cpuid": {"elements": {flag: {} for flag in _FLAGS}}},
        "attributes": {
            "kernel.version": {"elements": {"full": kernel, "major": "6"}},
            "system.osrelease": {"elements": {"ID": "ubuntu", "VERSION_ID": "24.04"}},
        },
        "instances": {"pci.device": {"elements": devices}},
    }
    return {"features": features, "labels": _labels(kernel)}


def _label(simulation: Simulation, node: Object, kernel: str, *, has_gpu: bool) -> None:
    metadata, labels = node["metadata"], _labels(kernel) | ({"gpu": "true"} if has_gpu else {})
    metadata["labels"] |= {_FEATURE + key: value for key, value in labels.items()}
    metadata["annotations"][f"{_OWNS}feature-labels"] = ",".join(sorted(labels))
    if has_gpu:
        node["status"]["capacity"][f"{_FEATURE}gpu-links"] = "12"
        node["spec"]["taints"] = [{"key": GPU, "value": "true", "effect": "NoSchedule"}]
        metadata["annotations"] |= {
            f"{_OWNS}extended-resources": "gpu-links",
            f"{_OWNS}taints": f"{GPU}=true:NoSchedule",
        }
    simulation.update(node)
