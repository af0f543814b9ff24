"""The rows of each table. The tables' columns and their documentation come from these classes.

In a row, a time is milliseconds since the Unix epoch, and an amount is a decimal number as text.
Text that is not known is empty, and a time that is not known, or has not come, is None.
"""

from functools import lru_cache
from typing import Annotated as Column

from msgspec import Struct

# A column is a Python type, its type in DuckDB, and a sentence.
_TEXT, _TIME, _AMOUNT = "VARCHAR", "TIMESTAMPTZ", "DECIMAL(38, 3)"
_Cluster = Column[str, _TEXT, "The cluster's name."]
_System = Column[str, _TEXT, "The system in whose part of the log it is."]
_Namespace = Column[str, _TEXT, "The object's namespace, if it has one."]
_Name = Column[str, _TEXT, "The object's name."]
_Uid = Column[str, _TEXT, "The object's uid."]
_Kind = Column[str, _TEXT, "The kind, such as `Workload`."]
_CreatedAt = Column[int, _TIME, "When the object was created."]
_OwnerKind = Column[str, _TEXT, "The kind of its owner, such as `Job`."]
_OwnerName = Column[str, _TEXT, "The name of its owner."]
_Labels = Column[dict[str, str], "MAP(VARCHAR, VARCHAR)", "The object's labels."]
_LocalQueue = Column[str, _TEXT, "The Workload's LocalQueue."]
_PriorityClass = Column[str, _TEXT, "The name of its priority class."]
_Attempt = Column[int, "INTEGER", "Which of the Workload's attempts it is, from 1."]
_Flavor = Column[str, _TEXT, "Kueue's ResourceFlavor."]
_Resource = Column[str, _TEXT, "The resource, such as `nvidia.com/gpu`."]
_Amount = Column[str, _AMOUNT, "In cores, bytes or devices."]
_Since = Column[int, _TIME, "The start of the span."]
_Until = Column[int | None, _TIME, "The first instant after the span, or NULL if it has not ended."]


@lru_cache(maxsize=1 << 14)
def amount(thousandths: int) -> str:
    thousandths = min(max(thousandths, 0), (2**63 - 1) * 1000)  # Kubernetes has no larger quantity.
    return f"{thousandths // 1000}.{thousandths % 1000:03}"


class Row(Struct, gc=False):
    cluster: _Cluster


class ChangeRow(Row):
    """One row for each change of an object, and for its first sight."""

    system: _System
    kind: _Kind
    kind_id: Column[str, _TEXT, "The kind with its API group, as the log names it."]
    namespace: _Namespace
    name: _Name
    uid: _Uid
    time: Column[int, _TIME, "When the log received the change."]
    offset: Column[int, "BIGINT", "Orders the changes of one cluster and system that have the same time."]
    type: Column[
        str,
        _TEXT,
        "`ADDED`, `MODIFIED` or `DELETED` from a watch; `LISTED` from a list; `SEEN` in a dump; `REFRESHED` with other "
        "fields; `RESTORED` from a snapshot; `VANISHED` if deleted unseen; `UNWATCHED` if followed no further.",
    ]
    counts: Column[bool, "BOOLEAN", "False if it only shows a state, and nothing is known to have happened."]
    first: Column[bool, "BOOLEAN", "The object was not known before."]
    field_set: Column[str, _TEXT, "Which fields the log kept of the object: a name in `field_sets`."]
    object: Column[str | None, _TEXT, "The object after the change, as JSON."]


class FieldSet(Row):
    """One row for each set of fields that the log has kept of some objects."""

    system: _System
    name: Column[str, _TEXT, "A digest of the fields."]
    fields: Column[tuple[str, ...], "VARCHAR[]", "Such as `spec.queueName`."]


class Attempt(Row):
    """One row for each stay of a Workload in a queue, with the run that followed."""

    namespace: _Namespace
    name: _Name
    uid: _Uid
    created_at: _CreatedAt
    owner_kind: _OwnerKind = ""
    owner_name: _OwnerName = ""
    owners: Column[tuple[str, ...], "VARCHAR[]", "Every owner that it has had, as `Kind/name`."] = ()
    labels: _Labels = {}
    local_queue: _LocalQueue = ""
    cluster_queue: Column[str, _TEXT, "The ClusterQueue that gave it quota, or else that of its LocalQueue."] = ""
    priority: Column[int, "BIGINT", "Its priority."] = 0
    priority_class: _PriorityClass = ""
    resources: Column[dict[str, str], f"MAP(VARCHAR, {_AMOUNT})", "What it was given, or else what it asked for."] = {}
    attempt: _Attempt = 1
    queued_at: Column[int | None, _TIME, "Its creation, or its return to the queue; NULL if that was not seen."] = None
    reserved_at: Column[int | None, _TIME, "When it reserved quota."] = None
    admitted_at: Column[int | None, _TIME, "When it was admitted."] = None
    ended_at: Column[int | None, _TIME, "When it gave the quota back, or left the queue without any."] = None
    outcome: Column[str, _TEXT, "`waiting`, `running`, `succeeded`, `failed`, `preempted`, `evicted` or `deleted`."] = (
        "waiting"
    )
    reason: Column[str, _TEXT, "Kueue's reason for the outcome, or `Unwatched` if the log follows it no further."] = ""
    message: Column[str, _TEXT, "Kueue's message, if it failed or was evicted."] = ""
    preempted_by: Column[str, _TEXT, "The Workload that it made room for, as `namespace/name`."] = ""
    preempted_by_uid: Column[str, _TEXT, "That Workload's uid."] = ""
    dispatched: Column[bool, "BOOLEAN", "It is a MultiKueue manager's copy of a job that runs elsewhere."] = False


class WaitReason(Row):
    """One row for each span in which an attempt waited for the same reason."""

    namespace: _Namespace
    name: _Name
    uid: _Uid
    created_at: _CreatedAt
    attempt: _Attempt
    waits_for: Column[str, _TEXT, "`quota`, the end of a `backoff`, or an admission `check`."]
    reason: Column[str, _TEXT, "Kueue's reason, empty until it has given one; or the checks that have not passed."]
    message: Column[str, _TEXT, "Kueue's message."]
    since: _Since
    until: _Until


class Holding(Row):
    """One row for each span in which something held an amount of a resource."""

    system: Column[str, _TEXT, "`kueue` for a Workload, `capsule` for a ResourcePool's claims, or `pods`."]
    namespace: Column[str, _TEXT, "The namespace that is charged."]
    name: _Name
    uid: _Uid
    created_at: _CreatedAt
    owner_kind: _OwnerKind
    owner_name: _OwnerName
    labels: _Labels
    cluster_queue: Column[str, _TEXT, "The ClusterQueue whose quota it is."]
    local_queue: _LocalQueue
    priority_class: _PriorityClass
    pool: Column[str, _TEXT, "The ResourcePool whose quota it is."]
    node: Column[str, _TEXT, "The Pod's node."]
    attempt: Column[int, "INTEGER", "The Workload's attempt, or 0 in other systems."]
    outcome: Column[str, _TEXT, "That of the attempt or the Pod."]
    flavor: _Flavor
    resource: _Resource
    amount: _Amount
    since: _Since
    until: _Until


class Dispatched(Holding):
    """What a MultiKueue manager reserved for jobs that ran in other clusters. It has the columns of `holdings`."""


class Quota(Row):
    """One row for each span in which a queue, cohort or pool had a limit."""

    system: _System
    kind: Column[str, _TEXT, "`ClusterQueue`, `Cohort` or `ResourcePool`."]
    name: _Name
    cohort: Column[str, _TEXT, "A ClusterQueue's cohort, or a Cohort's own name."]
    flavor: _Flavor
    resource: _Resource
    amount: Column[str, _AMOUNT, "The nominal quota, in cores, bytes or devices."]
    since: Column[int, _TIME, "The start of the span. The first version seen is dated back to the object's creation."]
    until: _Until


class NamespaceRow(Row):
    """One row for each span in which a Namespace had the same labels."""

    system: _System
    name: _Name
    uid: _Uid
    created_at: _CreatedAt
    labels: _Labels
    since: _Since
    until: _Until


class TenantRow(Row):
    """One row for each span in which a namespace belonged to one of Capsule's Tenants."""

    tenant: Column[str, _TEXT, "The Tenant's name."]
    namespace: Column[str, _TEXT, "The namespace."]
    since: _Since
    until: _Until


class GapRow(Row):
    """One row for each span in which changes may have been missed."""

    system: _System
    kind: Column[str, _TEXT, "The kind, such as `Workload`, or empty for all of the system's."]
    resource: Column[str, _TEXT, "Its plural, such as `workloads`."]
    scope: Column[str, _TEXT, "The namespace, if only one is affected."]
    cause: Column[
        str,
        _TEXT,
        "`relisted`; `trimmed` with no archive; `unstarted` before the first list; or while it lasts, `silent` or "
        "the state that the watcher reports, such as `forbidden`.",
    ]
    since: _Since
    until: _Until


class Delay(GapRow):
    """One row for each span after which a watch went on where it had stopped, so that nothing is missing.

    It has the columns of `gaps`. The cause is `resumed` if changes came late, and `quiet` if none did.
    """


class Unseen(Row):
    """One row for each thing that a Workload tells of, but that happened at a time which the log does not show."""

    namespace: _Namespace
    name: _Name
    uid: _Uid
    created_at: _CreatedAt
    what: Column[
        str,
        _TEXT,
        "Earlier `runs`, which are in no other table; a `reclaim` of pods; a `release` of quota; or its `end`, "
        "between two dumps.",
    ]
    seconds: Column[int, "BIGINT", "For how long the earlier runs were admitted, if the Workload says."]
    since: Column[int, _TIME, "It happened no earlier than this."]
    until: Column[int, _TIME, "It happened no later than this."]


class Coverage(Row):
    """One row for each span that the log has of a cluster and system."""

    system: _System
    origin: Column[str, _TEXT, "How it starts: with a `watcher`, a `snapshot`, a file of `events`, or a `dump`."]
    state: Column[str, _TEXT, "How it ends: `watched`, `retired`, `dated` by `--as-of`, or `undated` as files are."]
    since: Column[int, _TIME, "The time of its first record."]
    until: Column[int, _TIME, "The time of its last record."]
