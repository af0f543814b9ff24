"""Capsule, the multi-tenancy operator: ResourcePools, their claims, and Tenants, under the controller's own names.

Amounts are in cores, bytes or units. An object's series follow its latest state and go when it is deleted.
"""

from streams.api.system import System
from streams.systems.capsule import claims, pools, tenants
from streams.systems.capsule.pools import POOL, claimed

__all__ = ["POOL", "SYSTEM", "claimed"]

SYSTEM = System(
    name="capsule",
    table="pool_allocations",
    kinds=(POOL, claims.CLAIM, tenants.TENANT, tenants.QUOTA),
    metrics=(*pools.METRICS, *claims.METRICS, *tenants.METRICS),
    joins=(tenants.QUOTA_USAGE,),
    forgets=(pools.POOL_GONE,),
)
