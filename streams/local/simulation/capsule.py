"""Capsule: Tenants, each with a pool that its namespaces claim from, and that now and then runs out."""

from collections import Counter
from dataclasses import dataclass

from streams.local.simulation.engine import Object, Process, Simulation
from streams.local.simulation.parts import TEAMS, nth, quantities

API = "capsule.clastix.io/v1beta2"
_STAGES = ("dev", "staging", "prod")
_CPU, _MEMORY = "requests.cpu", "requests.memory"


@dataclass(frozen=True)
class Capsule:
    """Each Tenant has one pool and three namespaces. A pool's status names its claims, so it grows with them."""

    tenants: int = 5
    claims_per_pool: int = 6

    def start(self, simulation: Simulation) -> None:
        for index in range(self.tenants):
            tenant = nth(TEAMS, index)
            namespaces = [f"{tenant}-{stage}" for stage in _STAGES]
            # A claim asks for 4.5 cores on average, and at most 8.
            cores = max(8, round(self.claims_per_pool * (6.7, 8, 4.7, 10.7, 5.4)[index % 5]))
            _create_tenant(simulation, tenant, namespaces, cores)
            pool = _Pool(simulation, tenant, namespaces, cores)
            if index == 0:
                # It never fits, so there is always an exhaustion to show.
                simulation.spawn(pool.claims(namespaces[0], sizes=(2 * cores,)))
            for slot in range(self.claims_per_pool):
                simulation.spawn(pool.claims(namespaces[slot % len(namespaces)]))


def _create_tenant(simulation: Simulation, name: str, namespaces: list[str], cores: int) -> None:
    spec = {
        "owners": [{"kind": "Group", "name": f"{name}-admins", "clusterRoles": ["admin", "capsule-namespace-deleter"]}],
        "namespaceOptions": {"quota": 5},
        "resourceQuotas": {"scope": "Tenant", "items": [{"hard": {_CPU: str(cores)}}]},
    }
    tenant = simulation.create(API, "Tenant", {"name": name}, lasting=True, spec=spec)
    conditions = [
        simulation.condition("Ready", True, "Succeeded", "reconciled"),
        simulation.condition("Cordoned", False, "Active", "not cordoned"),
    ]
    spaces = [{"name": namespace, "uid": simulation.uid(), "conditions": conditions} for namespace in namespaces]
    simulation.update_status(
        tenant, state="Active", size=len(namespaces), namespaces=namespaces, spaces=spaces, conditions=conditions
    )


class _Pool:
    def __init__(self, simulation: Simulation, tenant: str, namespaces: list[str], cores: int) -> None:
        self._simulation, self._namespaces = simulation, namespaces
        self._hard = {_CPU: cores, _MEMORY: 5 * cores}
        self._free = Counter(self._hard)
        self._granted: dict[str, Object] = {}  # by uid, as the status lists them
        self._queued: dict[str, dict[str, int]] = {}
        spec = {
            "selectors": [{"matchLabels": {"capsule.clastix.io/tenant": tenant}}],
            "quota": {"hard": quantities(self._hard)},
            "config": {"defaultsZero": False, "deleteBoundResources": False, "orderedQueue": False},
        }
        self._pool = simulation.create(API, "ResourcePool", {"name": tenant}, lasting=True, spec=spec)
        self._quotas = {namespace: self._create_quota(tenant, namespace) for namespace in namespaces}
        self._report()

    def claims(self, namespace: str, sizes: tuple[int, ...] = (2, 4, 4, 8)) -> Process:
        """One claim after another."""
        simulation, pool = self._simulation, self._pool["metadata"]
        while True:
            cores = simulation.random.choice(sizes)
            wanted = {_CPU: cores, _MEMORY: cores * simulation.random.choice((3, 4))}
            metadata: Object = {
                "name": simulation.name("capacity"),
                "namespace": namespace,
                "labels": {"team": pool["name"]},
            }
            spec = {"pool": pool["name"], "claim": quantities(wanted)}
            claim = simulation.create(API, "ResourcePoolClaim", metadata, spec=spec)
            uid = metadata["uid"]
            yield simulation.about(0.5)
            simulation.set_condition(claim, "Ready", True, "Succeeded", "assigned to the pool")
            simulation.update_status(claim, pool={"name": pool["name"], "uid": pool["uid"]})
            if self._lacks(wanted):
                self._queued[uid] = wanted
                self._report()
                self._set(claim, "Exhausted", True, "PoolExhausted", "the pool has too little left")
                while self._lacks(wanted):
                    yield 10 * simulation.slowness
                del self._queued[uid]
            self._free.subtract(wanted)
            self._granted[uid] = {"name": metadata["name"], "namespace": namespace, "uid": uid, "claims": spec["claim"]}
            self._report()
            simulation.set_condition(claim, "Bound", False, "Unused", "no workload uses the claim")
            self._set(claim, "Exhausted", False, "NoExhaustions", "the claim fits")
            yield simulation.about(30)
            self._set(claim, "Bound", True, "InUse", "workloads use the claim")
            self._use(namespace, cores)
            yield simulation.work(900)
            self._use(namespace, -cores)
            self._free.update(wanted)
            del self._granted[uid]
            simulation.delete(claim)
            self._report()

    def _lacks(self, wanted: dict[str, int]) -> list[str]:
        return [resource for resource, amount in wanted.items() if amount > self._free[resource]]

    def _set(self, claim: Object, condition: str, holds: bool, reason: str, message: str) -> None:
        self._simulation.set_condition(claim, condition, holds, reason, message)
        self._simulation.update_status(claim)

    def _report(self) -> None:
        simulation, free = self._simulation, quantities(self._free)
        claims: dict[str, list[Object]] = {}
        for claim in self._granted.values():
            claims.setdefault(claim["namespace"], []).append(claim)
        missing: Counter[str] = Counter()
        for wanted in self._queued.values():
            missing.update({resource: wanted[resource] for resource in self._lacks(wanted)})
        exhaustions = {
            name: {"requesting": each, "available": free[name]} for name, each in quantities(missing).items()
        }
        used = {resource: limit - self._free[resource] for resource, limit in self._hard.items()}
        simulation.set_condition(self._pool, "Ready", True, "Succeeded", "reconciled")
        simulation.set_condition(self._pool, "Exhausted", bool(missing), "Exhaustions" if missing else "NoExhaustions")
        simulation.update_status(
            self._pool,
            allocation={"hard": quantities(self._hard), "used": quantities(used), "available": free},
            claims=claims or None,
            claimCount=len(self._granted),
            exhaustions=exhaustions or None,
            namespaces=self._namespaces,
            namespaceCount=len(self._namespaces),
        )

    def _create_quota(self, tenant: str, namespace: str) -> Object:
        labels = {"projectcapsule.dev/tenant": tenant, "capsule.clastix.io/resource-quota": "0"}
        metadata = {"name": f"capsule-{tenant}-0", "namespace": namespace, "labels": labels}
        hard = {_CPU: str(self._hard[_CPU])}
        status = {"hard": hard, "used": {_CPU: "0"}}
        return self._simulation.create(
            "v1", "ResourceQuota", metadata, lasting=True, spec={"hard": hard}, status=status
        )

    def _use(self, namespace: str, cores: int) -> None:
        quota = self._quotas[namespace]
        self._simulation.update_status(quota, used={_CPU: str(int(quota["status"]["used"][_CPU]) + cores)})
