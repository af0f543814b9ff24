"""Capsule, the multi-tenancy operator: ResourcePools, their claims, and Tenants, under the controller's own names.

Amounts are in cores, bytes or units. An object's series follow its latest state and go when it is deleted.
"""

from streams.api.system import System
from streams.systems.capsule import claims, pools, tenants
from streams.systems.capsule.pools import POOL, claimed
from streams.systems.namespaces import namespace_kind

__all__ = ["POOL", "SYSTEM", "claimed"]

SYSTEM = System(
    name="capsule",
    table="pool_allocations",
    kinds=(POOL, claims.CLAIM, tenants.TENANT, tenants.QUOTA, namespace_kind(requires=POOL, owner=pools.BY_NAMESPACE)),
    metrics=(*pools.METRICS, *claims.METRICS, *tenants.METRICS),
    joins=(tenants.QUOTA_USAGE,),
    owners=(pools.BY_POOL, pools.BY_NAMESPACE),
)
