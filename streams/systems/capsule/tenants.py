"""Tenants, and the ResourceQuotas that say how much of a Tenant's quota is used."""

from collections.abc import Iterator

from msgspec import field

from streams.api.fields import stored
from streams.api.metrics import Join, Read, Row, Tally
from streams.api.quantity import Quantity, divide_up
from streams.api.system import KNOWN_KINDS, Context, Facts, Kind
from streams.api.views import Metadata, View
from streams.systems.capsule.values import (
    GROUP,
    VERSIONS,
    Amounts,
    Condition,
    Flags,
    amounts,
    first,
    flags,
    reading,
    value,
)

_BY_QUOTA = ("tenant", "resource", "resourcequotaindex")
_MOVED = "Capsule can lose the series when a namespace moves from one Tenant to another."
_TERMINATING = "Follows a terminating Tenant to its end, where Capsule freezes or drops the series."

NAMESPACE_COUNT = reading("capsule_tenant_namespace_count", "Namespaces in the Tenant.", ("tenant",))
NAMESPACE = reading(
    "capsule_tenant_namespace_relationship",
    "1 for each namespace in the Tenant.",
    ("tenant", "target_namespace"),
    _MOVED,
)
NAMESPACE_CONDITION = reading(
    "capsule_tenant_namespace_condition",
    "1 if the namespace's Ready or Cordoned condition is true, else 0.",
    ("tenant", "target_namespace", "condition"),
    _MOVED,
)
CONDITION = reading(
    "capsule_tenant_condition",
    "1 if the Tenant's Ready or Cordoned condition is true, else 0.",
    ("tenant", "condition"),
    "While Capsule is reconciling the Tenant, Ready keeps its last value, or is absent if none was seen.",
    mark="derived",
)
LIMIT = reading(
    "capsule_tenant_resource_limit",
    "The Tenant's limit on namespaces, and its Tenant-wide quotas.",
    _BY_QUOTA,
    _TERMINATING,
)
USAGE = reading(
    "capsule_tenant_resource_usage",
    "The Tenant's number of namespaces, and its use of each Tenant-wide quota.",
    _BY_QUOTA,
    "Use of a quota is summed over the ResourceQuotas in the watched namespaces, and is absent if none are watched. "
    + _TERMINATING,
    mark="derived",
)
METRICS = (NAMESPACE_COUNT, NAMESPACE, NAMESPACE_CONDITION, CONDITION, LIMIT, USAGE)

# Both are grouped by (tenant, quota index), with resources as members.
LIMITED = Tally("resources that a tenant's quota limits")
USED = Tally("billionths used of a tenant's quota")


class NamespaceOptions(View):
    quota: int | None = None


class QuotaItem(View):
    hard: dict[str, Quantity] = field(default_factory=dict)


class Quotas(View):
    scope: str = "Tenant"
    items: tuple[QuotaItem, ...] = ()


class Spec(View):
    namespace_options: NamespaceOptions = field(default_factory=NamespaceOptions)
    resource_quotas: Quotas = field(default_factory=Quotas)


class Space(View):
    name: str = ""
    conditions: tuple[Condition, ...] = ()


class Status(View):
    size: int = 0
    namespaces: tuple[str, ...] = ()
    spaces: tuple[Space, ...] = ()
    conditions: tuple[Condition, ...] = ()


class TenantView(View):
    metadata: Metadata = field(default_factory=Metadata)
    spec: Spec = field(default_factory=Spec)
    status: Status | None = None


class Tenant(Facts, frozen=True):
    name: str
    size: int | None = None  # None until Capsule has written a status
    namespaces: tuple[str, ...] = ()
    spaces: dict[str, Flags] = field(default_factory=dict)
    namespace_limit: int | None = None
    quotas: tuple[Amounts, ...] = ()
    memo: Flags = field(default_factory=dict)  # the conditions, with Ready as it last stood outside a pass


def read_tenant(view: TenantView, context: Context) -> Tenant:
    status, quotas = view.status, view.spec.resource_quotas
    if status is None:
        return Tenant(view.metadata.name)
    return Tenant(
        view.metadata.name,
        status.size,
        status.namespaces,
        {space.name: flags(space.conditions, "Ready", "Cordoned") for space in status.spaces},
        view.spec.namespace_options.quota,
        tuple([amounts(item.hard) for item in quotas.items]) if quotas.scope == "Tenant" else (),
        _settled_conditions(status, context.memo or {}),
    )


def _settled_conditions(status: Status, before: Flags) -> Flags:
    """Every change of spec makes Ready unknown for a moment. Capsule never exports that, and alerts would flap."""
    conditions = flags(status.conditions, "Ready", "Cordoned")
    ready = first(status.conditions, "Ready")
    if ready and (ready.status, ready.reason) == ("Unknown", "Reconciling"):
        del conditions["Ready"]
        if "Ready" in before:
            conditions["Ready"] = before["Ready"]
    return conditions


def tenant_gauges(tenant: Tenant) -> Iterator[Row]:
    if tenant.size is None:
        return
    name = tenant.name
    yield NAMESPACE_COUNT, (name,), tenant.size
    yield USAGE, (name, "namespaces", ""), tenant.size
    if tenant.namespace_limit is not None:
        yield LIMIT, (name, "namespaces", ""), tenant.namespace_limit
    for condition, flag in tenant.memo.items():
        yield CONDITION, (name, condition), flag
    for index, hard in enumerate(tenant.quotas):
        for resource, milli in hard.items():
            yield LIMIT, (name, resource, str(index)), value(milli)
            yield LIMITED, ((name, str(index)), resource), 1
    for namespace in tenant.namespaces:
        yield NAMESPACE, (name, namespace), 1
    for namespace, conditions in tenant.spaces.items():
        for condition, flag in conditions.items():
            yield NAMESPACE_CONDITION, (name, namespace, condition), flag


TENANT = Kind(
    group=GROUP,
    name="Tenant",
    plural="tenants",
    versions=VERSIONS,
    # Users fill `spec.data`, and the metadata that Capsule copies to other objects, with whatever they like.
    fields=stored(
        """spec.{containerRegistries, cordoned, deviceClasses, forceTenantPrefix, gatewayOptions, imagePullPolicies,
            ingressOptions, limitRanges, networkPolicies, nodeSelector, permissions, preventDeletion, priorityClasses,
            resourceQuotas, runtimeClasses, storageClasses}""",
        "spec.additionalRoleBindings[].{clusterRoleName, subjects}",
        "spec.namespaceOptions.{quota, managedMetadataOnly, additionalMetadata.labels}",
        "spec.owners[].{clusterRoles, kind, labels, name, proxySettings}",
        "spec.rules[].{audience, namespaceSelector, quota}",
        "spec.serviceOptions.{allowedServices, externalIPs}",
        "status.{classes, conditions, namespaces, observedGeneration, owners, promotions, size, state}",
        "status.spaces[].{conditions, enforce, metadata.labels, name, uid}",
    ),
    view=TenantView,
    facts=Tenant,
    read=read_tenant,
    gauges=tenant_gauges,
)


class QuotaLabels(View):
    tenant: str = field(default="", name="projectcapsule.dev/tenant")
    tenant_until_v0_12: str = field(default="", name="capsule.clastix.io/tenant")
    index: str = field(default="", name="capsule.clastix.io/resource-quota")


class QuotaMetadata(View):
    labels: QuotaLabels = field(default_factory=QuotaLabels)


class QuotaStatus(View):
    used: dict[str, Quantity] = field(default_factory=dict)


class QuotaView(View):
    metadata: QuotaMetadata = field(default_factory=QuotaMetadata)
    status: QuotaStatus = field(default_factory=QuotaStatus)


class Quota(Facts, frozen=True):
    tenant: str = ""
    index: str = ""
    used: dict[str, int] = field(default_factory=dict)  # in billionths, since the sum is rounded and not its terms


def read_quota(view: QuotaView, context: Context) -> Quota:
    labels = view.metadata.labels
    tenant = labels.tenant or labels.tenant_until_v0_12
    if not (tenant and labels.index):
        return Quota()
    return Quota(tenant, labels.index, {resource: quantity.nano for resource, quantity in view.status.used.items()})


def quota_gauges(quota: Quota) -> list[Row]:
    return [(USED, ((quota.tenant, quota.index), resource), nano) for resource, nano in quota.used.items()]


QUOTA = Kind(
    group="",
    name="ResourceQuota",
    plural="resourcequotas",
    versions=("v1",),
    requires=TENANT,
    fields=stored("spec.{hard, scopeSelector, scopes}", "status.{hard, used}"),
    view=QuotaView,
    facts=Quota,
    read=read_quota,
    gauges=quota_gauges,
)


def quota_usage(group: tuple[str, str], read: Read) -> Iterator[Row]:
    if read(KNOWN_KINDS, QUOTA.id):
        tenant, index = group
        used = read(USED, group)
        for resource in read(LIMITED, group):
            yield USAGE, (tenant, resource, index), value(divide_up(used.get(resource, 0), 10**6))


QUOTA_USAGE = Join(LIMITED, quota_usage)
