"""Rows that last for as long as an object's versions give the same values: quotas, claims, labels and tenants."""

from collections.abc import Iterator
from typing import Generic, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from streams.api.system import AnyKind
from streams.sequence.changes import Change
from streams.systems import capsule
from streams.systems.capsule.tenants import TENANT
from streams.systems.kueue.kinds import CLUSTER_QUEUE, COHORT
from streams.tables.objects import Head, created_at, facts_of, view_of
from streams.tables.rows import Holding, NamespaceRow, Quota, TenantRow, amount

R = TypeVar("R", Holding, Quota, NamespaceRow, TenantRow)


class Spans(Struct, Generic[R]):
    """The open rows of the objects of one kind. A key tells each row from the others of its object."""

    open: dict[str, dict[str, R]] = {}
    let_go: dict[str, int] = {}  # objects that the log follows no further, and since when

    def put(self, change: Change, rows: dict[str, R]) -> Iterator[R]:
        """Gives the rows that end. Those of an object's first sight keep their own `since`."""
        before = self.open.get(change.name)
        earliest = self.let_go.pop(change.name, 0) if before is None else change.time
        before, self.open[change.name] = before or {}, rows
        for key, row in rows.items():
            if key in before and replace(row, since=before[key].since) == before[key]:
                rows[key] = before.pop(key)
            else:
                row.since = max(row.since, earliest)
        return _ended(before, change.time)

    def drop(self, name: str, time: int, *, deleted: bool) -> Iterator[R]:
        if not deleted:
            self.let_go[name] = time
        return _ended(self.open.pop(name, {}), time)

    def open_rows(self) -> Iterator[R]:
        return (row for rows in self.open.values() for row in rows.values())


def _ended(rows: dict[str, R], time: int) -> Iterator[R]:
    return (replace(row, until=time) for row in rows.values() if row.since < time)


def _since(change: Change) -> int:
    """The first version that the log has is the best guess at those before it."""
    return created_at(view_of(change, Head).metadata, change) if change.first else change.time


def queue_quotas(change: Change) -> dict[str, Quota]:
    """Of a ClusterQueue or a Cohort."""
    is_queue = change.kind == CLUSTER_QUEUE.id
    kind: AnyKind = CLUSTER_QUEUE if is_queue else COHORT
    facts = facts_of(change, kind)[1]
    which = change.cluster, change.system, kind.name, change.name, facts.parent if is_queue else change.name
    since = _since(change)
    return {
        f"{flavor} {resource}": Quota(*which, flavor, resource, amount(nominal), since, None)
        for flavor, resource, nominal, _, _ in facts.quotas
    }


def pool_quotas(change: Change) -> dict[str, Quota]:
    which, since = (change.cluster, change.system, capsule.POOL.name, change.name, "", ""), _since(change)
    hard = facts_of(change, capsule.POOL)[1].hard
    return {resource: Quota(*which, resource, amount(limit), since, None) for resource, limit in hard.items()}


def pool_claims(change: Change) -> dict[str, Holding]:
    """A pool does not say when it granted a claim, so every change takes the time of its receipt."""
    metadata = view_of(change, Head).metadata
    return {
        f"{namespace} {resource}": Holding(
            cluster=change.cluster,
            system=change.system,
            namespace=namespace,
            name=change.name,
            uid=change.uid,
            created_at=created_at(metadata, change) if metadata.creation_timestamp else 0,
            owner_kind="",
            owner_name="",
            labels=metadata.labels,
            cluster_queue="",
            local_queue="",
            priority_class="",
            pool=change.name,
            node="",
            attempt=0,
            outcome="",
            flavor="",
            resource=resource,
            amount=amount(thousandths),
            since=change.time,
            until=None,
        )
        for namespace, resource, thousandths in capsule.claimed(facts_of(change, capsule.POOL)[1])
        if thousandths
    }


def namespace_labels(change: Change) -> dict[str, NamespaceRow]:
    metadata = view_of(change, Head).metadata
    which = change.cluster, change.system, change.name, change.uid, created_at(metadata, change)
    return {"": NamespaceRow(*which, metadata.labels, _since(change), None)}


def tenant_namespaces(change: Change) -> dict[str, TenantRow]:
    tenant, since = facts_of(change, TENANT)[1], _since(change)
    names = (*tenant.namespaces, *tenant.spaces)
    return {name: TenantRow(change.cluster, change.name, name, since, None) for name in names}
