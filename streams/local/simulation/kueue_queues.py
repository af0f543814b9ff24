"""Kueue's cohorts and queues, and the quota that is held in them."""

from collections import Counter, deque
from dataclasses import dataclass, field

from streams.local.simulation.engine import Object, Process, Simulation
from streams.local.simulation.parts import GPU, TEAMS, nth, quantities

API = "kueue.x-k8s.io/v1beta2"
ROOT_COHORT = "company"
CHECK = "provisioning"
_STATUS_DELAY_SECONDS = 10


@dataclass(eq=False, slots=True)
class Job:
    workload: Object
    local_queue: "LocalQueue"
    priority: int
    per_pod: dict[str, int]
    pods: int
    held: Counter[str] = field(default_factory=Counter)
    evictions: Counter[tuple[str, str]] = field(default_factory=Counter)
    run: Process | None = None  # while it can be preempted

    @property
    def needs(self) -> dict[str, int]:
        return {resource: amount * self.pods for resource, amount in self.per_pod.items()}


class Account:
    """What a queue's status reports."""

    def __init__(self, simulation: Simulation, obj: Object, flavors: dict[str, str]) -> None:
        self.obj, self.flavors = obj, flavors
        self.name: str = obj["metadata"]["name"]
        self.workloads: Counter[str] = Counter()
        self.reserved: Counter[str] = Counter()
        self.used: Counter[str] = Counter()
        self._simulation, self._due = simulation, False
        simulation.set_condition(obj, "Active", True, "Ready", "Can admit new workloads")

    def changed(self) -> None:
        """Kueue batches its status writes."""
        if not self._due:
            self._due = True
            self._simulation.spawn(self._report_later())

    def report(self, **more: Object) -> None:
        counts = {f"{state}Workloads": self.workloads[state] for state in ("pending", "reserving", "admitted")}
        reserved, used = self._by_flavor(self.reserved), self._by_flavor(self.used)
        self._simulation.update_status(self.obj, **counts, flavorsReservation=reserved, flavorsUsage=used, **more)

    def _report_later(self) -> Process:
        yield _STATUS_DELAY_SECONDS * self._simulation.slowness**2  # Nobody looks at a status in the past.
        self._due = False
        self.report()

    def _by_flavor(self, amounts: Counter[str]) -> list[Object]:
        totals: dict[str, list[Object]] = {}
        for resource, total in quantities({resource: amounts[resource] for resource in self.flavors}).items():
            totals.setdefault(self.flavors[resource], []).append({"name": resource, "total": total})
        return [{"name": flavor, "resources": resources} for flavor, resources in totals.items()]


class Cohort:
    """Its queues all have the same flavors, so each can borrow from any other."""

    def __init__(self, simulation: Simulation, name: str, parent: str | None, index: int = 0) -> None:
        self.name = name
        self.flavors = ("on-demand", "spot")[index % 2], ("a100", "l4", "h100")[index % 3]
        self.queues: list[ClusterQueue] = []
        self.free: Counter[str] = Counter()
        spec = {"fairSharing": {"weight": "1"}} | ({"parentName": parent} if parent else {})
        obj = simulation.create(API, "Cohort", {"name": name}, lasting=True, spec=spec)
        simulation.update_status(obj, fairSharing={"weightedShare": 0})


class ClusterQueue(Account):
    def __init__(self, simulation: Simulation, index: int, cohort: Cohort, workloads: int) -> None:
        # Some queues have room for all their Workloads, and some keep half of them waiting. The largest one fits.
        room = workloads * (0.45, 0.9, 0.3, 0.6, 0.75, 0.4, 1.0)[index % 7]
        cores, gpus = max(32, 8 * round(room * 1.3)), max(8, 4 * round(room / 2))
        self.nominal = {"cpu": cores, "memory": 5 * cores, GPU: gpus}
        self.borrowable = {resource: amount // 4 for resource, amount in self.nominal.items()}
        self.cohort, self.has_check = cohort, index % 4 == 2
        self.waiting: deque[Job] = deque()
        self.preemptible: dict[Job, None] = {}  # in the order of admission
        cohort.queues.append(self)
        cohort.free.update(self.nominal)

        general, accelerator = cohort.flavors
        spec = {
            "cohortName": cohort.name,
            "namespaceSelector": {},
            "queueingStrategy": "BestEffortFIFO" if index % 3 else "StrictFIFO",
            "preemption": {"reclaimWithinCohort": "Never", "withinClusterQueue": "LowerPriority"},
            "stopPolicy": "None",
            "resourceGroups": [self._group(general, "cpu", "memory"), self._group(accelerator, GPU)],
        } | ({"admissionChecksStrategy": {"admissionChecks": [{"name": CHECK}]}} if self.has_check else {})
        metadata = {"name": nth(TEAMS, index), "finalizers": ["kueue.x-k8s.io/resource-in-use"]}
        obj = simulation.create(API, "ClusterQueue", metadata, lasting=True, spec=spec)
        super().__init__(simulation, obj, {"cpu": general, "memory": general, GPU: accelerator})
        self.report()

    def lacks(self, job: Job) -> str | None:
        """The first resource of which there is too little."""
        for resource, amount in job.needs.items():
            own = self.nominal[resource] + self.borrowable[resource] - self.reserved[resource]
            if amount > min(own, self.cohort.free[resource]):
                return resource
        return None

    def report(self, **more: Object) -> None:
        lendable = {name: sum(queue.nominal[name] for queue in self.cohort.queues) for name in self.nominal}
        share = max(1000 * (self.reserved[name] - self.nominal[name]) // lendable[name] for name in self.nominal)
        super().report(fairSharing={"weightedShare": max(share, 0)})

    def _group(self, flavor: str, *resources: str) -> Object:
        nominal, borrowable = quantities(self.nominal), quantities(self.borrowable)
        quotas = [{"name": r, "nominalQuota": nominal[r], "borrowingLimit": borrowable[r]} for r in resources]
        return {"coveredResources": resources, "flavors": [{"name": flavor, "resources": quotas}]}


class LocalQueue(Account):
    def __init__(self, simulation: Simulation, name: str, queue: ClusterQueue) -> None:
        self.queue, self.namespace = queue, f"{queue.name}-{'prod' if name == 'batch' else 'dev'}"
        metadata, spec = {"name": name, "namespace": self.namespace}, {"clusterQueue": queue.name, "stopPolicy": "None"}
        obj = simulation.create(API, "LocalQueue", metadata, lasting=True, spec=spec)
        super().__init__(simulation, obj, queue.flavors)
        self.report()

    def count(self, **changes: int) -> None:
        for account in self, self.queue:
            account.workloads.update(changes)
            account.changed()

    def hold(self, job: Job, amounts: dict[str, int], *, was_admitted: bool) -> None:
        """Change the quota that the job holds to `amounts`."""
        change = {resource: amounts.get(resource, 0) - job.held[resource] for resource in job.per_pod}
        job.held.update(change)
        self.queue.cohort.free.subtract(change)
        for account in self, self.queue:
            account.reserved.update(change)
            account.used.update(change if was_admitted else {})
            account.changed()

    def admit(self, job: Job) -> None:
        self.count(admitted=1)
        for account in self, self.queue:
            account.used.update(job.held)
