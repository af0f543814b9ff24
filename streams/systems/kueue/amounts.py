"""Kueue's arithmetic of resources. It counts whole millicores of `cpu`, and whole units of all else."""

from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from math import inf

from streams.fold.quantity import Quantity
from streams.systems.kueue.workload_view import (
    Admission,
    Container,
    PodSpec,
    Requirements,
    Resources,
    WorkloadSpec,
    WorkloadStatus,
)

Amounts = tuple[tuple[str, str, int], ...]
"""(flavor, resource, thousandths of a core, byte or device), sorted, with each pair once."""

UNLIMITED = 2**63 - 1
_Pairs = tuple[tuple[str, Quantity], ...]
_Pod = tuple[tuple[_Pairs, ...], tuple[tuple[_Pairs, bool], ...], _Pairs, _Pairs]


def _step(resource: str) -> int:
    return 1 if resource == "cpu" else 1000


def _whole(resource: str, quantity: Quantity) -> int:
    return min(max(quantity.milli if resource == "cpu" else quantity.units, 0), UNLIMITED)


def milli(resource: str, quantity: Quantity) -> int:
    return _whole(resource, quantity) * _step(resource)


def reading(resource: str, amount: int | None) -> float:
    """No limit, and whatever fills Kueue's 64 bits, is infinite."""
    return inf if amount is None or amount >= UNLIMITED * _step(resource) else amount


# A cluster runs few shapes of job, and equal quantities are one object. So each function below only gathers
# its inputs, and the sums come from a cache.


def charged(admission: Admission, spec: WorkloadSpec, status: WorkloadStatus) -> Amounts:
    """The quota that an admission takes, less that of reclaimed pods."""
    return _charged(
        tuple(
            [
                (each.name, each.count, tuple(each.resource_usage.items()), tuple(each.flavors.items()))
                for each in admission.pod_set_assignments
            ]
        ),
        tuple([(each.name, each.count) for each in spec.pod_sets]),
        tuple([(each.name, each.count) for each in status.reclaimable_pods]) if status.reclaimable_pods else (),
    )


@lru_cache(maxsize=4096)
def _charged(
    assignments: tuple[tuple[str, int | None, _Pairs, tuple[tuple[str, str], ...]], ...],
    pod_sets: tuple[tuple[str, int], ...],
    reclaimable: tuple[tuple[str, int], ...],
) -> Amounts:
    counts, reclaimed = dict(pod_sets), dict(reclaimable)
    totals: Counter[tuple[str, str]] = Counter()
    for name, count, usage, flavor_pairs in assignments:
        flavors, wanted = dict(flavor_pairs), counts.get(name, count or 0)
        admitted = wanted if count is None else count
        left = max(wanted - reclaimed.get(name, 0), 0)
        for resource, quantity in usage:
            if resource in flavors:
                whole = _whole(resource, quantity)
                totals[flavors[resource], resource] += whole // admitted * left if left < admitted else whole
    return _amounts(totals)


def requested(spec: WorkloadSpec, status: WorkloadStatus) -> Amounts:
    """What a pending Workload asks for. It has no flavors yet."""
    if status.resource_requests:
        return _summed(tuple([tuple(each.resources.items()) for each in status.resource_requests]))
    reclaimed = {each.name: each.count for each in status.reclaimable_pods}
    return _of_pods(
        tuple(
            [
                (_pod(each.template.spec), each.count - reclaimed.get(each.name, 0))
                for each in spec.pod_sets
                if each.template and each.template.spec
            ]
        )
    )


def _pod(spec: PodSpec) -> _Pod:
    return (
        tuple([_requests(each.resources) for each in spec.containers]),
        tuple(map(_init_container, spec.init_containers)),
        _requests(spec.resources),
        tuple(spec.overhead.items()) if spec.overhead else (),
    )


def _init_container(container: Container) -> tuple[_Pairs, bool]:
    return _requests(container.resources), container.restart_policy == "Always"


def _requests(requirements: Requirements | None) -> _Pairs:
    """A limit stands in for a missing request."""
    resources: Resources = requirements.limits | requirements.requests if requirements else {}
    return tuple(resources.items())


@lru_cache(maxsize=4096)
def _summed(pod_sets: tuple[_Pairs, ...]) -> Amounts:
    return _amounts(_total(pod_sets))


@lru_cache(maxsize=4096)
def _of_pods(pod_sets: tuple[tuple[_Pod, int], ...]) -> Amounts:
    totals: Counter[tuple[str, str]] = Counter()
    for (containers, init_containers, pod_level, overhead), count in pod_sets:
        # An init container runs beside the sidecars before it; the containers run beside all sidecars.
        sidecars, peak = _total(()), _total(())
        for requests, is_sidecar in init_containers:
            running = sidecars + _total([requests])
            peak |= running
            if is_sidecar:
                sidecars = running
        pod = Counter({**(peak | (sidecars + _total(containers))), **_total([pod_level])}) + _total([overhead])
        totals.update({key: whole * max(count, 0) for key, whole in pod.items()})
    return _amounts(totals)


def _total(parts: Iterable[_Pairs]) -> Counter[tuple[str, str]]:
    totals: Counter[tuple[str, str]] = Counter()
    for pairs in parts:
        for resource, quantity in pairs:
            totals["", resource] += _whole(resource, quantity)
    return totals


def _amounts(totals: Counter[tuple[str, str]]) -> Amounts:
    return tuple([(flavor, name, whole * _step(name)) for (flavor, name), whole in sorted(totals.items())])
