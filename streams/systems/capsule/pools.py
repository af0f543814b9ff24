"""ResourcePools. Everything is read from the status, so a pool has no series until Capsule has seen it."""

from collections import Counter
from collections.abc import Iterator

from msgspec import field

from streams.api.fields import stored
from streams.api.metrics import Integral, Owner, Row
from streams.api.quantity import Quantity, divide_up
from streams.api.system import Context, Facts, Kind
from streams.api.views import Metadata, View
from streams.systems.capsule.values import (
    GROUP,
    VERSIONS,
    Amounts,
    Condition,
    Flags,
    amounts,
    flags,
    percentage,
    reading,
    value,
)

_BY_RESOURCE = ("pool", "resource")
_BY_NAMESPACE = ("pool", "target_namespace", "resource")
_NO_USAGE = "Left out while the pool reports no usage of the resource, where Capsule keeps the last value."
_NO_CLAIM = "Goes with the namespace's last claim on the resource, where Capsule keeps the last value."

RESOURCE = reading("capsule_pool_resource", "1 for each resource that the pool limits.", _BY_RESOURCE)
LIMIT = reading(
    "capsule_pool_limit",
    "Amount of the resource in the pool.",
    _BY_RESOURCE,
    "Stays right above 8Pi, where this and Capsule's other amounts overflow.",
)
USAGE = reading("capsule_pool_usage", "Amount granted to claims, whether or not Pods use it.", _BY_RESOURCE)
AVAILABLE = reading("capsule_pool_available", "Amount not yet granted to claims.", _BY_RESOURCE, _NO_USAGE)
USAGE_PERCENTAGE = reading(
    "capsule_pool_usage_percentage", "Amount granted to claims, as a percentage of the limit.", _BY_RESOURCE, _NO_USAGE
)
NAMESPACE_USAGE = reading(
    "capsule_pool_namespace_usage", "Amount granted to the claims of one namespace.", _BY_NAMESPACE, _NO_CLAIM
)
NAMESPACE_USAGE_PERCENTAGE = reading(
    "capsule_pool_namespace_usage_percentage",
    "Amount granted to the claims of one namespace, as a percentage of the limit.",
    _BY_NAMESPACE,
    f"{_NO_CLAIM} With a limit of 0 it is 0, where Capsule gives NaN or +Inf.",
)
EXHAUSTION = reading("capsule_pool_exhaustion", "Amount asked for by the claims that do not fit.", _BY_RESOURCE)
EXHAUSTION_PERCENTAGE = reading(
    "capsule_pool_exhaustion_percentage",
    "Percentage by which the claims that do not fit exceed what is available. Absent when nothing is available.",
    _BY_RESOURCE,
    "Always goes with its pool. Capsule leaks it when a pool is deleted without a last pass.",
)
CONDITION = reading(
    "capsule_pool_condition",
    "1 if the pool's Ready or Exhausted condition is true, else 0.",
    ("pool", "condition"),
    "Also there for a pool without limits, for which Capsule has none.",
)
CLAIMED_SECONDS = Integral(
    "kubefold_capsule_claimed_resource_seconds_total",
    "Amount granted to the claims of one namespace, times the seconds for which it was held.",
    _BY_NAMESPACE,
    scale=1000,
    mark="derived",
    differs="Uses the times at which changes were received. A series goes an hour after its pool or namespace.",
)
METRICS = (
    RESOURCE,
    LIMIT,
    USAGE,
    AVAILABLE,
    USAGE_PERCENTAGE,
    NAMESPACE_USAGE,
    NAMESPACE_USAGE_PERCENTAGE,
    EXHAUSTION,
    EXHAUSTION_PERCENTAGE,
    CONDITION,
    CLAIMED_SECONDS,
)
BY_POOL = Owner("pool", ("pool",), (CLAIMED_SECONDS,))
BY_NAMESPACE = Owner("namespace", ("target_namespace",), (CLAIMED_SECONDS,))


class Allocation(View):
    hard: dict[str, Quantity] = field(default_factory=dict)
    used: dict[str, Quantity] = field(default_factory=dict)
    available: dict[str, Quantity] = field(default_factory=dict)


class GrantedClaim(View):
    claims: dict[str, Quantity] = field(default_factory=dict)


class Exhaustion(View):
    requesting: Quantity = Quantity(0)
    available: Quantity = Quantity(0)


class Status(View):
    allocation: Allocation = field(default_factory=Allocation)
    claims: dict[str, tuple[GrantedClaim, ...]] = field(default_factory=dict)  # by namespace
    exhaustions: dict[str, Exhaustion] = field(default_factory=dict)
    conditions: tuple[Condition, ...] = ()


class PoolView(View):
    metadata: Metadata = field(default_factory=Metadata)
    status: Status = field(default_factory=Status)


class Pool(Facts, frozen=True):
    name: str
    hard: Amounts
    used: Amounts
    available: Amounts
    claims: tuple[tuple[str, str, int], ...]  # namespace, resource, thousandths
    exhaustions: dict[str, tuple[int, int]]  # resource -> requesting, available
    conditions: Flags


def read_pool(view: PoolView, context: Context) -> Pool:
    status, allocation = view.status, view.status.allocation
    nanos: Counter[tuple[str, str]] = Counter()  # Add exactly, and round once.
    for namespace, claims in status.claims.items():
        for claim in claims:
            for resource, quantity in claim.claims.items():
                nanos[namespace, resource] += quantity.nano
    return Pool(
        view.metadata.name,
        amounts(allocation.hard),
        amounts(allocation.used),
        amounts(allocation.available),
        tuple([(namespace, resource, divide_up(nano, 10**6)) for (namespace, resource), nano in nanos.items()]),
        {resource: (each.requesting.milli, each.available.milli) for resource, each in status.exhaustions.items()},
        flags(status.conditions, "Ready", "Exhausted"),
    )


def claimed(pool: Pool) -> list[tuple[str, str, int]]:
    """What is charged for: namespace, resource and thousandths. A negative claim holds nothing."""
    return [(namespace, resource, max(milli, 0)) for namespace, resource, milli in pool.claims]


def pool_gauges(pool: Pool) -> Iterator[Row]:
    name = pool.name
    for resource, limit in pool.hard.items():
        labels = (name, resource)
        yield RESOURCE, labels, 1
        yield LIMIT, labels, value(limit)
        if (used := pool.used.get(resource)) is not None:
            yield USAGE, labels, value(used)
            yield AVAILABLE, labels, value(pool.available.get(resource, 0))
            yield USAGE_PERCENTAGE, labels, percentage(used, limit)
    for namespace, resource, milli in pool.claims:
        yield NAMESPACE_USAGE, (name, namespace, resource), value(milli)
        if resource in pool.hard:
            yield NAMESPACE_USAGE_PERCENTAGE, (name, namespace, resource), percentage(milli, pool.hard[resource])
    for resource, millis in pool.exhaustions.items():
        requesting, available = map(value, millis)
        yield EXHAUSTION, (name, resource), requesting
        if 0 < available < requesting:
            yield EXHAUSTION_PERCENTAGE, (name, resource), (requesting - available) / available * 100
    for condition, flag in pool.conditions.items():
        yield CONDITION, (name, condition), flag


def pool_holdings(pool: Pool) -> list[Row]:
    return [(CLAIMED_SECONDS, (pool.name, namespace, resource), milli) for namespace, resource, milli in claimed(pool)]


POOL = Kind(
    group=GROUP,
    name="ResourcePool",
    plural="resourcepools",
    versions=VERSIONS,
    fields=stored(
        "spec.{config, defaults, quota, selectors}",
        "status.{allocation, claimCount, claims, conditions, exhaustions}",
        "status.{namespaceCount, namespaces, observedGeneration}",
    ),
    view=PoolView,
    facts=Pool,
    read=read_pool,
    gauges=pool_gauges,
    holdings=pool_holdings,
    owns=lambda pool: [(BY_POOL, (pool.name,))],
)
