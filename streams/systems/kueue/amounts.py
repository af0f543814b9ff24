"""Kueue's arithmetic of resources. It counts whole millicores of `cpu`, and whole units of all else."""

from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from math import inf

from streams.api.labels import shared
from streams.api.pod_requests import effective_requests
from streams.api.quantity import Quantity
from streams.systems.kueue.workload_view import Admission, Container, PodSpec, WorkloadSpec, WorkloadStatus

Amounts = tuple[tuple[str, str, int], ...]
"""(flavor, resource, thousandths of a core, byte or device), sorted, with each pair once."""

UNLIMITED = 2**63 - 1
_Pairs = tuple[tuple[str, Quantity], ...]
_Totals = dict[tuple[str, str], int]  # by flavor and resource. A Counter is several times slower.


def _step(resource: str) -> int:
    return 1 if resource == "cpu" else 1000


def _whole(resource: str, quantity: Quantity) -> int:
    return min(max(quantity.milli if resource == "cpu" else quantity.units, 0), UNLIMITED)


def milli(resource: str, quantity: Quantity) -> int:
    return _whole(resource, quantity) * _step(resource)


def reading(resource: str, amount: int | None) -> float:
    """No limit, and whatever fills Kueue's 64 bits, is infinite."""
    return inf if amount is None or amount >= UNLIMITED * _step(resource) else amount


# A Workload has the same amounts in most of its versions, and equal quantities are one object. So `charged` and
# `requested` only gather their inputs, and the sums come from a cache.


def charged(admission: Admission, spec: WorkloadSpec, status: WorkloadStatus) -> tuple[Amounts, Amounts]:
    """The quota that an admission takes now, and what it took before pods were reclaimed, if any were."""
    wanted, pod_sets = {}, []
    for pod_set in spec.pod_sets:
        wanted[pod_set.name] = pod_set.count
    reclaimed = _reclaimed(status)
    for each in admission.pod_set_assignments:
        usage, flavors = tuple(each.resource_usage.items()), tuple(each.flavors.items())
        pod_sets.append((usage, flavors, each.count, wanted.get(each.name), reclaimed.get(each.name, 0)))
    return _charged(*pod_sets)


def requested(spec: WorkloadSpec, status: WorkloadStatus) -> Amounts:
    """What a pending Workload asks for. It has no flavors yet."""
    if status.resource_requests:
        return _summed(*[tuple(each.resources.items()) for each in status.resource_requests])
    reclaimed, pod_sets = _reclaimed(status), []
    for each in spec.pod_sets:
        if pod := each.template and each.template.spec:
            containers = tuple(map(_requests, pod.containers))
            init_containers = tuple(map(_init_container, pod.init_containers)) if pod.init_containers else ()
            pod_level = _requests(pod) if pod.resources else ()
            overhead = tuple(pod.overhead.items()) if pod.overhead else ()
            pod_sets.append(
                (containers, init_containers, pod_level, overhead, each.count - reclaimed.get(each.name, 0))
            )
    return _of_pods(*pod_sets)


def _reclaimed(status: WorkloadStatus) -> dict[str, int]:
    return {each.name: each.count for each in status.reclaimable_pods} if status.reclaimable_pods else {}


def _init_container(container: Container) -> tuple[_Pairs, bool]:
    return _requests(container), container.restart_policy == "Always"


def _requests(owner: Container | PodSpec) -> _Pairs:
    """A limit stands in for a missing request."""
    resources = owner.resources
    return tuple((resources.limits | resources.requests).items()) if resources else ()


@lru_cache(maxsize=4096)
def _charged(
    *pod_sets: tuple[_Pairs, tuple[tuple[str, str], ...], int | None, int | None, int],
) -> tuple[Amounts, Amounts]:
    totals: _Totals = {}
    granted: _Totals = {}
    for usage, flavor_pairs, count, wanted, reclaimed in pod_sets:
        flavors = dict(flavor_pairs)
        admitted = (wanted or 0) if count is None else count
        left = max((admitted if wanted is None else wanted) - reclaimed, 0)
        for resource, quantity in usage:
            if resource in flavors:
                key, whole = (flavors[resource], resource), _whole(resource, quantity)
                totals[key] = totals.get(key, 0) + (whole // admitted * left if left < admitted else whole)
                granted[key] = granted.get(key, 0) + whole
    return _amounts(totals), _amounts(granted) if granted != totals else ()


@lru_cache(maxsize=4096)
def _summed(*pod_sets: _Pairs) -> Amounts:
    return _amounts(_total(pod_sets))


@lru_cache(maxsize=4096)
def _of_pods(*pod_sets: tuple[tuple[_Pairs, ...], tuple[tuple[_Pairs, bool], ...], _Pairs, _Pairs, int]) -> Amounts:
    totals: _Totals = {}
    for containers, init_containers, pod_level, overhead, count in pod_sets:
        pod = _total(containers)
        if init_containers or pod_level or overhead:
            inits = [(Counter(_total([requests])), is_sidecar) for requests, is_sidecar in init_containers]
            pod = effective_requests(Counter(pod), inits, Counter(_total([pod_level])), Counter(_total([overhead])))
        for key, whole in pod.items():
            if whole:
                totals[key] = totals.get(key, 0) + whole * max(count, 0)
    return _amounts(totals)


def _total(parts: Iterable[_Pairs]) -> _Totals:
    totals: _Totals = {}
    for pairs in parts:
        for resource, quantity in pairs:
            totals["", resource] = totals.get(("", resource), 0) + _whole(resource, quantity)
    return totals


def _amounts(totals: _Totals) -> Amounts:
    return tuple(
        [(shared(flavor), shared(name), whole * _step(name)) for (flavor, name), whole in sorted(totals.items())]
    )
