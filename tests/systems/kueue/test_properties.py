"""Random histories, against a recount that a simulation keeps as it acts."""

import copy
import random
from collections import Counter
from dataclasses import dataclass

import pytest

from tests.support import kueue as k
from tests.support.folding import added, deleted, heartbeat, modified, seen

COHORTS_ABOVE = {"a": ("team", "org"), "b": ("org",), "c": ()}
ROUTES = {"la": "a", "la2": "a", "lb": "b", "lc": "c"}
QUEUES = [
    [k.cohort("team", parent="org")],
    [k.cluster_queue(name, cohort=above[0] if above else None) for name, above in COHORTS_ABOVE.items()],
    [k.local_queue(name, queue) for name, queue in ROUTES.items()],
]
STEPS = {
    "pending": ("admit", "admit", "reserve", "toggle", "delete"),
    "reserved": ("check", "check", "evict"),
    "admitted": ("finish", "evict", "preempt", "reclaim", "toggle", "delete"),
    "evicted": ("release",),
    "finished": ("delete",),
}


@dataclass
class Job:
    obj: dict
    route: str
    pods: int
    since: int
    phase: str = "pending"
    admitted: bool = False
    active: bool = True
    core_seconds: int = 0  # of its present run
    ending: str = "deleted"

    @property
    def queue(self):
        return ROUTES[self.route]

    @property
    def cores(self):
        return 2 * self.pods if self.phase in ("reserved", "admitted", "evicted") else 0


def simulate(rng, length=150):
    """One event a second. Returns the events, the jobs that are left, and what should have been counted."""
    events, jobs, totals = [], [], Counter()
    for now in range(length):
        for job in jobs:
            totals["resource_seconds_total", f"{job.queue},default,cpu"] += job.cores
            job.core_seconds += job.cores
        if not jobs or rng.random() < 0.2:
            route, pods = rng.choice(list(ROUTES)), rng.randint(1, 5)
            obj = k.workload(f"w{now}", queue=route, pods=pods, requests={"cpu": "2"}, at=now)
            jobs.append(Job(obj, route, pods, now))
            events.append(added(obj, now))
            continue
        job = rng.choice(jobs)
        step = rng.choice(STEPS[job.phase]) if job.active else "toggle"
        if step == "delete":
            jobs.remove(job)
            end_run(job, totals)
            events.append(deleted(job.obj, now))
        else:
            act(job, step, now, totals)
            events.append(modified(job.obj, now))
    return events, jobs, totals


def end_run(job, totals):
    totals["ended_resource_seconds_total", f"{job.queue},default,{job.ending},cpu"] += job.core_seconds
    job.core_seconds, job.ending = 0, "deleted"


def act(job, step, now, totals):
    queue = job.queue
    job.ending = {"evict": "evicted", "preempt": "preempted", "finish": "succeeded"}.get(step, job.ending)
    if step in ("release", "finish"):
        end_run(job, totals)
    if step in ("admit", "reserve"):
        job.obj, job.phase = (k.admit if step == "admit" else k.reserve)(job.obj, queue, at=now), "reserved"
        totals["quota_reserved_workloads_total", f"{queue},"] += 1
    if step in ("admit", "check"):
        job.obj, job.phase, job.admitted = k.pass_checks(job.obj, at=now), "admitted", True
        totals["admitted_workloads_total", f"{queue},"] += 1
        totals["admission_wait_time_seconds_count", f"{queue},"] += 1
        totals["local_queue_admitted_workloads_total", f"{job.route},default,"] += 1
    elif step == "evict":
        job.obj, job.phase = k.evict(job.obj, "AdmissionCheck", at=now), "evicted"
        totals["evicted_workloads_total", f"{queue},,AdmissionCheck,"] += 1
    elif step == "preempt":
        job.obj, job.phase = k.preempt(job.obj, by="b", at=now), "evicted"
        totals["evicted_workloads_total", f"{queue},,Preempted,"] += 1
        totals["preempted_workloads_total", "b,InClusterQueue"] += 1
    elif step == "release":
        job.obj, job.phase, job.admitted, job.since = k.release(job.obj, at=now), "pending", False, now
    elif step == "finish":
        job.obj, job.phase = k.finish(job.obj, at=now), "finished"
        totals["finished_workloads_total", f"{queue},"] += 1
    elif step == "reclaim":
        job.pods = max(job.pods - 1, 1)
        job.obj = k.reclaim(job.obj, job.obj["spec"]["podSets"][0]["count"] - job.pods)
    elif step == "toggle":
        job.active = not job.active
        job.obj = k.changed(job.obj, spec={"active": job.active})


def recount(jobs):
    gauges = Counter()
    for job in jobs:
        queue, cohorts = job.queue, COHORTS_ABOVE[job.queue]
        quota = f"{queue},{cohorts[0] if cohorts else ''},default,cpu"
        cores = job.cores * job.active
        running = bool(cores and job.admitted)
        gauges["finished_workloads", queue] += job.phase == "finished"
        gauges["reserving_active_workloads", queue] += bool(cores)
        gauges["admitted_active_workloads", queue] += running
        gauges["local_queue_admitted_active_workloads", f"{job.route},default"] += running
        gauges["cluster_queue_resource_reservation", quota] += cores
        gauges["cluster_queue_resource_usage", quota] += cores * running
        gauges["local_queue_resource_reservation", f"default,{job.route},default,cpu"] += cores
        gauges["cluster_queue_resource_pending", f"{queue},cpu"] += (
            2 * job.pods * (job.phase == "pending" and job.active)
        )
        for cohort in cohorts:
            gauges["cohort_subtree_admitted_active_workloads", cohort] += running
            gauges["cohort_subtree_resource_reservations", f"{cohort},default,cpu"] += cores
    return gauges


@pytest.mark.parametrize("seed", range(15))
def test_fold_equals_a_recount(fold, seed):
    events, jobs, totals = simulate(random.Random(seed))
    got = fold(*[added(obj) for stream in QUEUES for obj in stream], *events, local_queues=True)
    expected = {**totals, **recount(jobs)}
    families = {family for family, _ in expected}
    found = {(family, labels): value for family in families for labels, value in got(family).items() if value}
    assert found == {key: value for key, value in expected.items() if value}
    for queue in COHORTS_ABOVE:
        waiting = [job.since for job in jobs if job.queue == queue and job.phase == "pending" and job.active]
        pending = got("pending_workloads")
        assert pending[f"{queue},active"] + pending[f"{queue},inadmissible"] == len(waiting)
        oldest = got("oldest_pending_workload_timestamp_seconds").get(queue)
        assert oldest == (k.EPOCH.timestamp() + min(waiting) if waiting else None)


def interleaved(rng, streams):
    """Each stream keeps its order, and may be far ahead of the others. Time stands still."""
    streams = [[(kind, obj, None, fields) for kind, obj, _, fields in stream] for stream in streams]
    while streams := [stream for stream in streams if stream]:
        stream = rng.choice(streams)
        for _ in range(rng.choice([1, 1, 3, 40])):
            if stream:
                yield stream.pop(0)


def preemption_before_v015():
    victim, preemptor = k.admit(k.workload("victim", queue="la"), "a"), k.workload("preemptor", queue="lb")
    message = f"Preempted to accommodate a workload (UID: {preemptor['metadata']['uid']}) due to reclamation"
    evicted = k.with_condition(k.evict(victim, "Preempted"), "Preempted", True, "InCohortReclamation", message=message)
    return [added(victim), added(preemptor), modified(evicted), deleted(preemptor)]


@pytest.mark.parametrize("seed", range(10))
def test_no_counter_depends_on_the_order_of_streams(fold, seed):
    rng = random.Random(seed)
    workloads, _, totals = simulate(rng, 80)
    cohorts, *queues = ([rng.choice([added, seen])(obj) for obj in stream] for stream in QUEUES)
    # "org" gets its parent after all the admissions, and the queues are deleted, made again or left deleted.
    cohorts.append(added(k.changed(k.cohort("org", parent="late"), metadata={"creationTimestamp": k.timestamp(99)})))
    for stream, objects in zip(queues, QUEUES[1:], strict=True):
        stream += [deleted(obj) for obj in objects]
        stream += [added(k.changed(obj, metadata={"uid": f"again-{obj['metadata']['uid']}"})) for obj in objects[::2]]
    streams = [cohorts, *queues, workloads + preemption_before_v015()]

    results = [fold(*interleaved(rng, streams), local_queues=True) for _ in range(4)]
    counters = [{name: each[name] for name in each if name.endswith(("_total", "_count", "_sum"))} for each in results]
    assert counters[1:] == counters[:-1]
    admitted = {queue: totals["admitted_workloads_total", f"{queue},"] for queue in "ab"}
    below = {"team,": admitted["a"] + 1, "org,": admitted["a"] + admitted["b"] + 1}
    assert results[0]("cohort_subtree_admitted_workloads_total") == below
    assert results[0]("preempted_workloads_total")["b,InCohortReclamation"] == 1


def test_a_preemption_whose_local_queue_never_shows_is_counted_an_hour_later(fold):
    events = preemption_before_v015()
    assert fold(*events, heartbeat("kueue", 3500))("preempted_workloads_total") == {}
    assert fold(*events, heartbeat("kueue", 4200))("preempted_workloads_total") == {",InCohortReclamation": 1}


def places(value):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        if key not in ("apiVersion", "kind", "metadata"):
            yield value, key
            if isinstance(item, dict | list):
                yield from places(item)


RUNNING = k.reclaim(k.pods_ready(k.admit(k.workload("w", queue="la", pods=2, priority_class="low"), "a")), 1)
SAMPLES = [*(stream[0] for stream in QUEUES), k.preempt(RUNNING, by="a"), k.refuse(k.workload("p", queue="la"))]


@pytest.mark.parametrize("index", range(len(SAMPLES)))
def test_wrong_type_in_any_field_leaves_nothing_stale(fold, index):
    rng, good = random.Random(index), SAMPLES[index]
    versions = []
    for position in range(len(list(places(good)))):
        for wrong in rng.sample([None, True, -1, 2**63, 1.5, "", "x", [], [[1]], {}, {"a": {}}], 4):
            broken = copy.deepcopy(good)
            parent, key = list(places(broken))[position]
            parent[key] = wrong
            versions += [modified(broken), modified(good)]
    clean = fold(*map(added, SAMPLES), local_queues=True)
    got = fold(*map(added, SAMPLES), *versions, local_queues=True)
    assert got("invalid_objects_total")
    gauges = [family for family in got | clean if not family.endswith(("_total", "_sum", "_count", "_bucket"))]
    for family in gauges:
        # A Workload that named another ClusterQueue for a moment leaves that queue's sticky zero.
        assert {labels: value for labels, value in got(family).items() if labels != "x" or value} == clean(family)
