"""Pods at each stage of scheduling, and Nodes for a real scheduler to bind them to. Times are seconds into 2026.

pod("a", gates=["quota"]);  pod("a", reason="Unschedulable");  pod("a", node="n", bound=3, preempted=True)
"""

from datetime import UTC, datetime, timedelta


def timestamp(seconds):
    return f"{datetime(2026, 1, 1, tzinfo=UTC) + timedelta(seconds=seconds):%Y-%m-%dT%H:%M:%SZ}"


def pod(
    name="web",
    *,
    namespace="default",
    uid=None,
    created=0,
    cpu="1",
    scheduler="default-scheduler",
    gates=(),
    reason=None,
    node=None,
    bound=None,
    preempted=False,
    phase="Pending",
    terminating=False,
    **spec,
):
    """`reason` is that of a false PodScheduled condition, and `bound` the time of a true one."""
    metadata = {"name": name, "namespace": namespace, "uid": uid or f"pod-{namespace}-{name}"}
    metadata["creationTimestamp"] = timestamp(created)
    if terminating:
        metadata["deletionTimestamp"] = timestamp(created + 30)
    container = {"name": "main", "image": "app:1", "resources": {"requests": {"cpu": cpu}}}
    spec = {"schedulerName": scheduler, "containers": [container], **spec}
    if gates:
        spec["schedulingGates"] = [{"name": gate} for gate in gates]
    if node:
        spec["nodeName"] = node
    conditions = []
    if bound is not None:
        conditions.append({"type": "PodScheduled", "status": "True", "lastTransitionTime": timestamp(bound)})
    elif reason or gates:
        conditions.append({"type": "PodScheduled", "status": "False", "reason": reason or "SchedulingGated"})
    if preempted:
        conditions.append({"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler"})
    status = {"phase": phase, "conditions": conditions}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec, "status": status}


def schedulable_node(name, cpu="4"):
    room = {"cpu": cpu, "memory": "64Gi", "pods": "110"}
    status = {"capacity": room, "allocatable": room}
    return {"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}, "status": status}
