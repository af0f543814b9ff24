"""ResourcePools, claims, Tenants and ResourceQuotas, shaped as Capsule's controller stores them.

pool("shared", hard={"cpu": "2"}, used={"cpu": "1"}, claims={"team-a": [{"cpu": "1"}]}, conditions={"Ready": True})
"""

GROUP_VERSION = "capsule.clastix.io/v1beta2"
RECONCILING = "Reconciling"  # as the value of a condition


def pool(
    name="shared", *, hard=None, used=None, available=None, claims=None, exhaustions=None, conditions=None, uid=None
):
    """`claims` maps a namespace to the resources of each of its granted claims. Without `hard` there is no status."""
    obj = _object("ResourcePool", name, None, uid, {"quota": {"hard": hard or {}}})
    if hard is not None:
        granted = {
            namespace: [
                {"name": f"claim-{index}", "namespace": namespace, "uid": f"{namespace}-{index}", "claims": resources}
                for index, resources in enumerate(each)
            ]
            for namespace, each in (claims or {}).items()
        }
        obj["status"] = {
            "allocation": _present(hard=hard, used=used, available=available),
            "conditions": _conditions(conditions),
            **_present(claims=granted or None, exhaustions=exhaustions),
        }
    return obj


def claim(name="extra", resources=None, *, namespace="team-a", pool="shared", assigned=None, conditions=None, uid=None):
    obj = _object("ResourcePoolClaim", name, namespace, uid, {"pool": pool, "claim": resources or {"cpu": "1"}})
    if assigned or conditions:
        reference = {"name": assigned, "uid": f"resourcepool-{assigned}"} if assigned else None
        obj["status"] = {"conditions": _conditions(conditions), **_present(pool=reference)}
    return obj


def tenant(name="oil", namespaces=None, *, conditions=None, max_namespaces=None, quotas=(), scope="Tenant", uid=None):
    """`namespaces` maps each to its conditions. Without it there is no status."""
    spec = {
        "owners": [{"kind": "User", "name": "owner"}],
        "resourceQuotas": {"scope": scope, "items": [{"hard": hard} for hard in quotas]},
        "namespaceOptions": _present(quota=max_namespaces),
    }
    obj = _object("Tenant", name, None, uid, spec)
    if namespaces is not None:
        obj["status"] = {
            "state": "Active",
            "size": len(namespaces),
            "namespaces": list(namespaces),
            "spaces": [{"name": space, "conditions": _conditions(each)} for space, each in namespaces.items()],
            "conditions": _conditions(conditions),
        }
    return obj


def resource_quota(namespace, used, *, tenant="oil", index=0, tenant_label="projectcapsule.dev/tenant"):
    obj = _object("ResourceQuota", f"capsule-{tenant}-{index}", namespace, None, {})
    obj["metadata"]["labels"] = {tenant_label: tenant, "capsule.clastix.io/resource-quota": str(index)}
    return obj | {"apiVersion": "v1", "status": {"used": used}}


def _object(kind, name, namespace, uid, spec):
    uid = uid or "-".join(filter(None, (kind.lower(), namespace, name)))
    metadata = _present(name=name, namespace=namespace, uid=uid)
    return {"apiVersion": GROUP_VERSION, "kind": kind, "metadata": metadata, "spec": spec}


def _conditions(values):
    return [
        {
            "type": type,
            "status": "Unknown" if value == RECONCILING else str(value),
            "reason": RECONCILING if value == RECONCILING else "Succeeded",
            "message": "",
            "lastTransitionTime": "2026-01-01T00:00:00Z",
        }
        for type, value in (values or {}).items()
    ]


def _present(**fields):
    return {name: value for name, value in fields.items() if value is not None}
