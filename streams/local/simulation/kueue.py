"""Kueue: Workloads that wait for quota, run, are sometimes evicted, finish and are deleted."""

from dataclasses import dataclass
from datetime import UTC, datetime
from math import sin, tau
from zlib import crc32

from streams.local.simulation.engine import Object, Process, Simulation
from streams.local.simulation.kueue_queues import API, CHECK, ROOT_COHORT, ClusterQueue, Cohort, Job, LocalQueue
from streams.local.simulation.parts import nth, owned_by, pod_spec, quantities, requests

_COHORTS = ("research", "product")
_QUEUES_IN_A_COHORT = 4
_PRIORITIES = {"low": 100, "normal": 1000, "high": 10_000}
_UNHURRIED = 20  # Above this slowness, people keep office hours.


def _demand(team: str, now: int) -> float:
    """The chance of a new job. It follows the working week, and a team's deadlines every 6 to 12 days."""
    moment, rhythm = datetime.fromtimestamp(now / 1000, UTC), crc32(team.encode())
    at_work = 1 if moment.weekday() < 5 and 7 <= moment.hour < 19 else 0.15
    deadline = (1 + sin(tau * now / 86_400_000 / (6 + rhythm % 7) + rhythm)) / 2
    return at_work * (0.08 + 0.9 * deadline**2)


@dataclass(frozen=True)
class Kueue:
    """At most `workloads` are alive. Each ClusterQueue has two LocalQueues, and each four share a cohort."""

    cluster_queues: int = 8
    workloads: int = 112

    def start(self, simulation: Simulation) -> None:
        controller = _Controller(simulation)
        Cohort(simulation, ROOT_COHORT, None)
        for index in range(self.cluster_queues):
            number, place = divmod(index, _QUEUES_IN_A_COHORT)
            if place == 0:
                cohort = Cohort(simulation, nth(_COHORTS, number), ROOT_COHORT, number)
            share = len(range(index, self.workloads, self.cluster_queues))
            queue = ClusterQueue(simulation, index, cohort, share)
            batch, adhoc = (LocalQueue(simulation, name, queue) for name in ("batch", "adhoc"))
            for slot in range(share):
                simulation.spawn(controller.submit(adhoc if slot % 3 == 2 else batch))


class _Controller:
    def __init__(self, simulation: Simulation) -> None:
        self._simulation = simulation

    def submit(self, local_queue: LocalQueue) -> Process:
        simulation = self._simulation
        job, queue = self._create(local_queue), local_queue.queue
        yield simulation.random.uniform(0.05, 1.5)
        self._enqueue(job)
        if not job.held and job.priority == _PRIORITIES["high"] and queue.preemptible:
            simulation.spawn(self._preempt(self._stop(next(reversed(queue.preemptible))), job))

    def _create(self, local_queue: LocalQueue) -> Job:
        simulation, choose = self._simulation, self._simulation.random.choice
        task, gpus = choose((("train", 2), ("train", 1), ("finetune", 1), ("evaluate", 0), ("preprocess", 0)))
        cores, pods = choose((2, 4, 4, 8)), choose((1, 1, 2, 2, 4))
        priority = choose(("low", "low", "low", "normal", "normal", "normal", "normal", "high"))
        name, owner = simulation.name(task), simulation.uid()
        metadata = {
            "name": f"job-{name}-{owner[:5]}",
            "namespace": local_queue.namespace,
            "labels": {"kueue.x-k8s.io/job-uid": owner, "team": local_queue.queue.name, "task": task},
            "annotations": {"example.com/submitted-by": "pipelines"},
            "finalizers": ["kueue.x-k8s.io/resource-in-use"],
            "ownerReferences": owned_by("batch/v1", "Job", name, owner),
        }
        spec = {
            "active": True,
            "queueName": local_queue.name,
            "priority": _PRIORITIES[priority],
            "priorityClassRef": {"group": "kueue.x-k8s.io", "kind": "WorkloadPriorityClass", "name": priority},
            "podSets": [{"name": "main", "count": pods, "template": {"spec": pod_spec(task, cores, gpus)}}],
        }
        workload = simulation.create(API, "Workload", metadata, spec=spec)
        return Job(workload, local_queue, _PRIORITIES[priority], requests(cores, gpus), pods)

    def _enqueue(self, job: Job) -> None:
        queue = job.local_queue.queue
        job.local_queue.count(pending=1)
        (queue.waiting.appendleft if job.priority == _PRIORITIES["high"] else queue.waiting.append)(job)
        self._schedule(queue.cohort)
        if not job.held:
            resource = queue.lacks(job) or "cpu"
            lacking = f"insufficient unused quota for {resource} in flavor {queue.flavors[resource]}"
            why = f"couldn't assign flavors to pod set main: {lacking}"
            self._simulation.set_condition(job.workload, "QuotaReserved", False, "Pending", why)
            asked = [{"name": "main", "resources": quantities(job.needs)}]
            self._simulation.update_status(job.workload, resourceRequests=asked)

    def _schedule(self, cohort: Cohort) -> None:
        """Only the head of each queue is tried, so a pass costs the same however many wait."""
        for queue in self._simulation.random.sample(cohort.queues, len(cohort.queues)):
            while queue.waiting and not queue.lacks(queue.waiting[0]):
                job = queue.waiting.popleft()
                job.local_queue.hold(job, job.needs, was_admitted=False)
                job.local_queue.count(pending=-1, reserving=1)
                job.run = self._simulation.spawn(self._run(job))

    def _run(self, job: Job) -> Process:
        simulation, workload, queue = self._simulation, job.workload, job.local_queue.queue
        yield from self._admit(job)
        if simulation.chance(0.02):
            yield 120
            yield from self._evict(job, "PodsReadyTimeout", "WaitForStart", "Exceeded the PodsReady timeout")
            return
        yield simulation.about(20)
        simulation.set_condition(workload, "PodsReady", True, "Started", "All pods reached readiness")
        simulation.update_status(workload)
        if job.priority < _PRIORITIES["high"]:
            queue.preemptible[job] = None
        yield simulation.work(600)
        queue.preemptible.pop(job, None)
        if job.pods > 1 and simulation.chance(0.4):
            done = job.pods // 2
            simulation.update_status(workload, reclaimablePods=[{"name": "main", "count": done}])
            left = {resource: amount * (job.pods - done) for resource, amount in job.per_pod.items()}
            job.local_queue.hold(job, left, was_admitted=True)
            self._schedule(queue.cohort)
            yield simulation.work(120)
        outcome = "Failed" if simulation.chance(0.08) else "Succeeded"
        simulation.set_condition(workload, "Finished", True, outcome, "Job finished")
        simulation.update_status(workload)
        self._release(job)
        del workload["metadata"]["finalizers"]
        simulation.update(workload)
        yield simulation.about(240)
        simulation.delete(workload)
        while simulation.slowness > _UNHURRIED and not simulation.chance(_demand(queue.name, simulation.now)):
            yield simulation.about(2 * 3600)
        simulation.spawn(self.submit(job.local_queue))

    def _admit(self, job: Job) -> Process:
        simulation, workload, queue = self._simulation, job.workload, job.local_queue.queue
        assignment = {
            "name": "main",
            "count": job.pods,
            "flavors": {resource: queue.flavors[resource] for resource in job.per_pod},
            "resourceUsage": quantities(job.needs),
        }
        simulation.set_condition(workload, "QuotaReserved", True, "QuotaReserved", f"Quota reserved in {queue.name}")
        for condition in workload["status"]["conditions"]:
            if condition["type"] in ("Evicted", "Preempted"):
                simulation.set_condition(workload, condition["type"], False, "QuotaReserved", "Previously evicted")
        workload["status"]["admission"] = {"clusterQueue": queue.name, "podSetAssignments": [assignment]}
        if queue.has_check:
            simulation.update_status(workload, resourceRequests=None, admissionChecks=self._checks("Pending"))
            yield simulation.about(30)
            workload["status"]["admissionChecks"] = self._checks("Ready")
        simulation.set_condition(workload, "Admitted", True, "Admitted", "The workload is admitted")
        simulation.update_status(workload, resourceRequests=None)
        job.local_queue.admit(job)

    def _checks(self, state: str) -> list[Object]:
        return [{"name": CHECK, "state": state, "message": "", "lastTransitionTime": self._simulation.timestamp}]

    def _stop(self, job: Job) -> Job:
        assert job.run
        job.run.close()
        del job.local_queue.queue.preemptible[job]
        return job

    def _preempt(self, victim: Job, preemptor: Job) -> Process:
        queue = victim.local_queue.queue
        path = f"/{ROOT_COHORT}/{queue.cohort.name}/{queue.name}"
        why = (
            f"Preempted to accommodate a workload (UID: {preemptor.workload['metadata']['uid']}) due to "
            f"prioritization in the ClusterQueue; preemptor path: {path}; preemptee path: {path}"
        )
        self._simulation.set_condition(victim.workload, "Preempted", True, "InClusterQueue", why)
        yield from self._evict(victim, "Preempted", "", why)

    def _evict(self, job: Job, reason: str, cause: str, why: str) -> Process:
        """Two writes: the quota is released only once the pods have gone."""
        simulation, workload = self._simulation, job.workload
        job.evictions[reason, cause] += 1
        evictions = [{"reason": r, "underlyingCause": c, "count": n} for (r, c), n in job.evictions.items()]
        simulation.set_condition(workload, "Evicted", True, reason, why)
        simulation.update_status(workload, schedulingStats={"evictions": evictions})
        yield simulation.about(8)
        simulation.set_condition(workload, "QuotaReserved", False, "Pending", "The workload was evicted")
        simulation.set_condition(workload, "Admitted", False, "NoReservation", "The workload has no reservation")
        simulation.set_condition(workload, "PodsReady", False, "WaitForStart", "Not all pods are ready")
        simulation.set_condition(workload, "Requeued", True, reason, "The workload was requeued")
        simulation.update_status(workload, admission=None, admissionChecks=None)
        self._release(job)
        yield 1
        self._enqueue(job)

    def _release(self, job: Job) -> None:
        job.run = None
        job.local_queue.hold(job, {}, was_admitted=True)
        job.local_queue.count(reserving=-1, admitted=-1)
        self._schedule(job.local_queue.queue.cohort)
