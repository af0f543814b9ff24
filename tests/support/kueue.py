"""Kueue objects as the API server has them. Each step returns a changed copy, as Kueue would write it.

job = workload("train", queue="team", pods=2, requests={"cpu": "4"})
running = admit(job, "gpu", at=10)                   # times are seconds after 2026-01-01, as in folding.py
evicted = preempt(running, by="other", at=60)        # the first write of an eviction
pending = release(evicted, at=65)                    # the second
done = finish(admit(pending, "gpu", at=90), at=120)
v1beta1(done)                                        # the same object in the older version

`create(cluster, obj)` and `update(cluster, obj)` put one on a real API server, status included.
"""

import copy
from datetime import UTC, datetime, timedelta

from streams.api.quantity import Quantity

GROUP = "kueue.x-k8s.io"
EPOCH = datetime(2026, 1, 1, tzinfo=UTC)


def timestamp(at):
    return f"{EPOCH + timedelta(seconds=at):%Y-%m-%dT%H:%M:%SZ}"


def _object(kind, name, namespace, spec, at=0):
    metadata = {"name": name, "uid": f"{kind}-{namespace}-{name}-{at}".lower(), "creationTimestamp": timestamp(at)}
    if namespace:
        metadata["namespace"] = namespace
    return {"apiVersion": f"{GROUP}/v1beta2", "kind": kind, "metadata": metadata, "spec": spec}


def _resource_groups(quotas):
    """`quotas` is {flavor: {resource: nominal quota, or a dict of the API's own fields}}."""
    groups = {}
    for flavor, resources in quotas.items():
        entries = [
            {"name": name, **(quota if isinstance(quota, dict) else {"nominalQuota": quota})}
            for name, quota in resources.items()
        ]
        groups.setdefault(tuple(resources), []).append({"name": flavor, "resources": entries})
    return [{"coveredResources": list(covered), "flavors": flavors} for covered, flavors in groups.items()]


def cluster_queue(name, quotas=None, *, cohort=None, active=True, **spec):
    groups = _resource_groups({"default": {"cpu": "10"}} if quotas is None else quotas)
    spec = {"namespaceSelector": {}, "resourceGroups": groups, **({"cohortName": cohort} if cohort else {}), **spec}
    return with_condition(_object("ClusterQueue", name, "", spec), "Active", active, "Ready" if active else "Stopped")


def local_queue(name, cluster_queue, *, namespace="default", active=True, **spec):
    queue = _object("LocalQueue", name, namespace, {"clusterQueue": cluster_queue, **spec})
    return with_condition(queue, "Active", active, "Ready" if active else "Stopped")


def cohort(name, quotas=None, *, parent=None, **spec):
    spec = {"resourceGroups": _resource_groups(quotas or {}), **({"parentName": parent} if parent else {}), **spec}
    return _object("Cohort", name, "", spec)


def pod_set(name="main", pods=1, requests=None):
    container = {"name": "main", "image": "trainer:1", "resources": {"requests": requests or {"cpu": "1"}}}
    return {"name": name, "count": pods, "template": {"spec": {"restartPolicy": "Never", "containers": [container]}}}


def workload(name, *, queue="main", namespace="default", pods=1, requests=None, priority_class=None, at=0, **spec):
    base = {"queueName": queue, "active": True, "priority": 0, "podSets": [pod_set("main", pods, requests)]}
    if priority_class:
        base["priorityClassRef"] = {"group": GROUP, "kind": "WorkloadPriorityClass", "name": priority_class}
    return _object("Workload", name, namespace, base | spec, at)


def changed(obj, **parts):
    """Set fields of `metadata`, `spec` or `status`. None removes one."""
    obj = copy.deepcopy(obj)
    for part, fields in parts.items():
        obj[part] = {key: value for key, value in (obj.get(part, {}) | fields).items() if value is not None}
    return obj


def condition(obj, type):
    return next((each for each in obj.get("status", {}).get("conditions", ()) if each["type"] == type), None)


def is_true(obj, type):
    return (condition(obj, type) or {}).get("status") == "True"


def with_condition(obj, type, status, reason=None, *, at=0, message=""):
    """As in Kubernetes, the time moves only when the status does."""
    old = condition(obj, type)
    time = old["lastTransitionTime"] if old and old["status"] == str(status) else timestamp(at)
    new = {"type": type, "status": str(status), "reason": reason or type, "message": message}
    others = [each for each in obj.get("status", {}).get("conditions", ()) if each is not old]
    return changed(obj, status={"conditions": [*others, new | {"lastTransitionTime": time}]})


def refuse(obj, *, at=0):
    """The scheduler has tried the Workload, and it does not fit."""
    return with_condition(obj, "QuotaReserved", False, "Pending", at=at, message="insufficient unused quota")


def reserve(obj, cluster_queue, *, at=0, flavor="default", checks=("provisioning",)):
    """Reserve quota. Admission waits for `pass_checks`."""
    assignments = []
    for each in obj["spec"]["podSets"]:
        requests = each["template"]["spec"]["containers"][0]["resources"]["requests"]
        usage = {name: f"{Quantity(amount).milli * each['count']}m" for name, amount in requests.items()}
        flavors = dict.fromkeys(requests, flavor)
        assignments.append({"name": each["name"], "count": each["count"], "flavors": flavors, "resourceUsage": usage})
    states = [{"name": name, "state": "Pending", "message": "", "lastTransitionTime": timestamp(at)} for name in checks]
    admission = {"clusterQueue": cluster_queue, "podSetAssignments": assignments}
    obj = changed(obj, status={"admission": admission, "admissionChecks": states or None})
    for type in "Evicted", "Preempted":
        if is_true(obj, type):
            obj = with_condition(obj, type, False, "QuotaReserved", at=at)
    return with_condition(obj, "QuotaReserved", True, at=at)


def pass_checks(obj, *, at=0):
    states = [each | {"state": "Ready"} for each in obj["status"].get("admissionChecks", ())]
    return with_condition(changed(obj, status={"admissionChecks": states or None}), "Admitted", True, at=at)


def admit(obj, cluster_queue, *, at=0, flavor="default"):
    """Reserve and admit in one write, as in a queue without admission checks."""
    return pass_checks(reserve(obj, cluster_queue, at=at, flavor=flavor, checks=()), at=at)


def pods_ready(obj, *, at=0, reason="Started"):
    return with_condition(obj, "PodsReady", True, reason, at=at)


def reclaim(obj, pods, pod_set="main"):
    return changed(obj, status={"reclaimablePods": [{"name": pod_set, "count": pods}]})


def deactivate(obj):
    return changed(obj, spec={"active": False})


def evict(obj, reason="PodsReadyTimeout", cause="", *, at=0):
    """The first write of an eviction: the Workload keeps its quota."""
    stats = obj.get("status", {}).get("schedulingStats", {}).get("evictions", ())
    counts = {(each["reason"], each["underlyingCause"]): each["count"] for each in stats}
    counts[reason, cause] = counts.get((reason, cause), 0) + 1
    evictions = [{"reason": key[0], "underlyingCause": key[1], "count": count} for key, count in counts.items()]
    joined = f"{reason}DueTo{cause}" if reason == "Deactivated" and cause else reason
    return with_condition(
        changed(obj, status={"schedulingStats": {"evictions": evictions}}), "Evicted", True, joined, at=at
    )


def preempt(obj, *, by, reason="InClusterQueue", at=0):
    message = f"Preempted for another workload; preemptor path: /{by}; preemptee path: /elsewhere"
    return with_condition(evict(obj, "Preempted", at=at), "Preempted", True, reason, at=at, message=message)


def release(obj, *, at=0):
    """The second write of an eviction: the pods are gone, and the quota is given back."""
    reason = condition(obj, "Evicted")["reason"]
    obj = with_condition(changed(obj, status={"admission": None}), "QuotaReserved", False, "Pending", at=at)
    for type, why in ("Admitted", "NoReservation"), ("PodsReady", "WaitForStart"):
        if is_true(obj, type):
            obj = with_condition(obj, type, False, why, at=at)
    return with_condition(obj, "Requeued", reason == "Preempted", reason, at=at)


def finish(obj, *, at=0, reason="Succeeded"):
    return with_condition(obj, "Finished", True, reason, at=at)


def v1beta1(obj):
    spec = obj["spec"]
    renamed = {
        "cohortName": None,
        "cohort": spec.get("cohortName"),
        "priorityClassRef": None,
        "priorityClassName": spec.get("priorityClassRef", {}).get("name"),
    }
    return changed(obj, spec=renamed) | {"apiVersion": f"{GROUP}/v1beta1"}


def create(cluster, obj):
    """Returns the object as the server has it, with the server's uid and creation time."""
    created = cluster.create(changed(obj, metadata={"uid": None, "creationTimestamp": None}))
    return cluster.patch_status(obj, obj["status"]) if obj.get("status") else created


def update(cluster, obj):
    """Write the spec, if it has changed, and replace the status."""
    stored = cluster.patch(obj, {"spec": obj["spec"]})
    return cluster.patch_status(obj, dict.fromkeys(stored.get("status", ())) | obj.get("status", {}))
