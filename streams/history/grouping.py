"""The option `--by`, for each system that can be charged."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from streams.errors import UserError
from streams.history.question import Sql
from streams.tables.groups import LABEL, NAMESPACE_LABEL


class Charged(NamedTuple):
    log_system: str
    kind: str  # of the objects that hold resources
    groups: tuple[str, ...]  # besides labels; the first is the default


_OF_JOBS = ("namespace", "owner", "outcome", "priority_class", "tenant")
SYSTEMS = {
    "kueue": Charged("kueue", "Workload", ("cluster_queue", "local_queue", "cohort", "workload", *_OF_JOBS)),
    "capsule": Charged("capsule", "ResourcePool", ("pool", "namespace", "tenant")),
    "pods": Charged("scheduler", "Pod", (*_OF_JOBS, "node")),
}


def checked_groups(system: str, by: Sequence[str], always: Sequence[str]) -> list[str]:
    """Without repeats, and without the columns by which the rows are `always` split."""
    known = SYSTEMS[system].groups
    groups = [group for group in dict.fromkeys(by or known[:1]) if group not in always]
    for group in groups:
        if group not in known and not (group.startswith((LABEL, NAMESPACE_LABEL)) and group.partition(":")[2]):
            takes = f"{', '.join(known)}, {LABEL}KEY and {NAMESPACE_LABEL}KEY"
            raise UserError(f"{system} has no group {group!r}: --by takes {takes}")
    return groups


def empty_groups(sql: Sql, system: str, groups: Sequence[str], rows: Sequence[dict[str, Any]]) -> Iterator[str]:
    """Why a group has no value in any row."""
    for group in groups:
        if not rows or any(row[group] for row in rows):
            continue
        if group.startswith(LABEL):
            why = "; Kueue copies from a job only the labels in its labelKeysToCopy" if system == "kueue" else ""
            yield f"no {SYSTEMS[system].kind} has the label {group.removeprefix(LABEL)}{why}"
        elif group.startswith(NAMESPACE_LABEL):
            if sql.value("SELECT count(*) FROM namespaces"):
                yield f"none of these namespaces has the label {group.removeprefix(NAMESPACE_LABEL)}"
            else:
                yield "the log has no Namespaces, so their labels are not known"
        elif group == "tenant" and not sql.value("SELECT count(*) FROM tenants"):
            yield "the log has none of Capsule's Tenants, so tenants are not known"
        elif group == "cohort" and not sql.value("SELECT count(*) FROM quotas WHERE kind = 'ClusterQueue'"):
            yield "the log has no ClusterQueues, so cohorts are not known"
