"""Pods as a scheduler sees them: some gated, some unschedulable for a while, a few preempted."""

from dataclasses import dataclass

from streams.local.simulation.engine import Object, Process, Simulation
from streams.local.simulation.parts import TEAMS, owned_by, pod_spec

_NO_NODE = "0/24 nodes are available: 8 had an untolerated taint, 16 Insufficient cpu."


@dataclass(frozen=True)
class Pods:
    """Exactly `pods` are alive."""

    pods: int = 16

    def start(self, simulation: Simulation) -> None:
        # One stays gated and one unschedulable, so that there is always one of each to show.
        _create(simulation, TEAMS[0], gated=True)
        simulation.spawn(_unschedulable(simulation))
        for slot in range(2, self.pods):
            simulation.spawn(_pods(simulation, TEAMS[slot % len(TEAMS)]))


def _unschedulable(simulation: Simulation) -> Process:
    while True:
        pod = _create(simulation, TEAMS[1], gated=False)
        simulation.set_condition(pod, "PodScheduled", False, "Unschedulable", _NO_NODE)
        simulation.update_status(pod)
        yield 2 * 86_400
        _bind(simulation, pod)
        simulation.delete(pod)


def _pods(simulation: Simulation, team: str) -> Process:
    while True:
        pod = _create(simulation, team, gated=simulation.chance(0.2))
        yield from _schedule(simulation, pod)
        yield simulation.about(6)
        _run(simulation, pod)
        yield simulation.work(480)
        if simulation.chance(0.06):
            why = f"{pod['spec']['schedulerName']}: preempting to accommodate a higher priority pod"
            simulation.set_condition(pod, "DisruptionTarget", True, "PreemptionByScheduler", why)
            simulation.update_status(pod)
            simulation.delete(pod, grace=30)
            continue
        container = pod["status"]["containerStatuses"][0]
        ended = {"exitCode": 0, "reason": "Completed", "finishedAt": simulation.timestamp}
        container |= {"ready": False, "started": False, "state": {"terminated": container["state"]["running"] | ended}}
        for condition in "Ready", "ContainersReady":
            simulation.set_condition(pod, condition, False, "PodCompleted")
        simulation.update_status(pod, phase="Succeeded")
        yield simulation.work(60)
        simulation.delete(pod)


def _create(simulation: Simulation, team: str, *, gated: bool) -> Object:
    job, owner = simulation.name("evaluate"), simulation.uid()
    metadata = {
        "name": simulation.name(job),
        "generateName": f"{job}-",
        "namespace": f"{team}-prod",
        "labels": {"batch.kubernetes.io/job-name": job, "batch.kubernetes.io/controller-uid": owner, "team": team},
        "annotations": {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"},
        "ownerReferences": owned_by("batch/v1", "Job", job, owner),
    }
    scheduler = "bin-packing" if simulation.chance(0.25) else "default-scheduler"
    spec = pod_spec("evaluate", simulation.random.choice((1, 2, 4))) | {"schedulerName": scheduler}
    status: Object = {"phase": "Pending", "qosClass": "Guaranteed"}
    if gated:
        spec["schedulingGates"] = [{"name": "kueue.x-k8s.io/admission"}]
        status["conditions"] = [simulation.condition("PodScheduled", False, "SchedulingGated", "Scheduling is blocked")]
    return simulation.create("v1", "Pod", metadata, spec=spec, status=status)


def _schedule(simulation: Simulation, pod: Object) -> Process:
    if "schedulingGates" in pod["spec"]:
        yield simulation.work(300)
        del pod["spec"]["schedulingGates"]
        simulation.update(pod, spec=True)
    yield simulation.about(0.03)
    for reason, probability, seconds, why in (
        ("SchedulerError", 0.02, 5, "binding rejected: the volume is not yet bound"),
        ("Unschedulable", 0.2, 240, _NO_NODE),
    ):
        if simulation.chance(probability):
            simulation.set_condition(pod, "PodScheduled", False, reason, why)
            simulation.update_status(pod)
            yield simulation.work(seconds)
    _bind(simulation, pod)


def _bind(simulation: Simulation, pod: Object) -> None:
    pod["spec"]["nodeName"] = f"node-{simulation.random.randrange(24)}"
    simulation.set_condition(pod, "PodScheduled", True, "")
    simulation.update_status(pod)


def _run(simulation: Simulation, pod: Object) -> None:
    for condition in "Initialized", "Ready", "ContainersReady":
        simulation.set_condition(pod, condition, True, "")
    container = pod["spec"]["containers"][0]
    running = {
        "name": container["name"],
        "image": container["image"],
        "imageID": f"{container['image']}@sha256:{simulation.random.getrandbits(256):064x}",
        "containerID": f"containerd://{simulation.random.getrandbits(256):064x}",
        "ready": True,
        "started": True,
        "restartCount": 0,
        "state": {"running": {"startedAt": simulation.timestamp}},
    }
    simulation.update_status(pod, phase="Running", startTime=simulation.timestamp, containerStatuses=[running])
