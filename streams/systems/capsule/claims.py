"""ResourcePoolClaims."""

from collections.abc import Iterator

from msgspec import field

from streams.api.fields import stored
from streams.api.metrics import Row
from streams.api.quantity import Quantity
from streams.api.system import Context, Facts, Kind
from streams.api.views import Metadata, View
from streams.systems.capsule.values import GROUP, VERSIONS, Amounts, Condition, Flags, amounts, flags, reading, value

_CLAIM = ("name", "target_namespace")

RESOURCE = reading("capsule_claim_resource", "Amount that the claim asks for, granted or not.", (*_CLAIM, "resource"))
POOL = reading(
    "capsule_claim_pool",
    "1 for the pool that the claim is assigned to, or else the one that it asks for.",
    (*_CLAIM, "pool"),
    "One series for each claim. Capsule keeps the old one too when an unassigned claim names another pool.",
)
CONDITION = reading(
    "capsule_claim_condition",
    "1 if the claim's Ready, Exhausted or Bound condition is true, else 0.",
    (*_CLAIM, "condition"),
    "Follows every change of status. Capsule's Bound and Exhausted lag until it next handles the claim itself.",
    mark="derived",
)
METRICS = (RESOURCE, POOL, CONDITION)


class Spec(View):
    pool: str = ""
    claim: dict[str, Quantity] = field(default_factory=dict)


class PoolReference(View):
    name: str = ""


class Status(View):
    pool: PoolReference = field(default_factory=PoolReference)
    conditions: tuple[Condition, ...] = ()


class ClaimView(View):
    metadata: Metadata = field(default_factory=Metadata)
    spec: Spec = field(default_factory=Spec)
    status: Status = field(default_factory=Status)


class Claim(Facts, frozen=True):
    name: str
    namespace: str
    pool: str
    resources: Amounts
    conditions: Flags


def read_claim(view: ClaimView, context: Context) -> Claim:
    return Claim(
        view.metadata.name,
        view.metadata.namespace,
        view.status.pool.name or view.spec.pool,
        amounts(view.spec.claim),
        flags(view.status.conditions, "Ready", "Exhausted", "Bound"),
    )


def claim_gauges(claim: Claim) -> Iterator[Row]:
    name, namespace = claim.name, claim.namespace
    yield POOL, (name, namespace, claim.pool), 1
    for resource, milli in claim.resources.items():
        yield RESOURCE, (name, namespace, resource), value(milli)
    for condition, flag in claim.conditions.items():
        yield CONDITION, (name, namespace, condition), flag


CLAIM = Kind(
    group=GROUP,
    name="ResourcePoolClaim",
    plural="resourcepoolclaims",
    versions=VERSIONS,
    fields=stored("spec.{claim, pool}", "status.{allocation, condition, conditions, observedGeneration, pool}"),
    view=ClaimView,
    facts=Claim,
    read=read_claim,
    gauges=claim_gauges,
)
