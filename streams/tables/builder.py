"""Changes in, rows out, for one cluster and system. It does no I/O, and remembers only objects that may be alive."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from hashlib import sha256
from typing import Any, Self

import msgspec
from msgspec import Raw, Struct

from streams.sequence.changes import ENDS, Change, Gap
from streams.sequence.records import Absent, Record
from streams.systems import capsule, kueue, scheduler
from streams.systems.capsule.tenants import TENANT
from streams.systems.kueue.kinds import CLUSTER_QUEUE, COHORT, LOCAL_QUEUE
from streams.tables import spans
from streams.tables.coverage import Reach, Sources, kind_name
from streams.tables.objects import view_of
from streams.tables.pods import Pods
from streams.tables.rows import ChangeRow, FieldSet, Holding, NamespaceRow, Quota, Row, TenantRow
from streams.tables.spans import Spans
from streams.tables.workloads import Workloads


class _Spec(Struct):
    spec: Raw = Raw()


class _State(Struct):
    reach: Reach
    changes: bool
    field_sets: dict[str, tuple[str, ...]] = {}
    workloads: Workloads = msgspec.field(default_factory=Workloads)
    pods: Pods = msgspec.field(default_factory=Pods)
    queues: Spans[Quota] = msgspec.field(default_factory=Spans)
    cohorts: Spans[Quota] = msgspec.field(default_factory=Spans)
    pools: Spans[Quota] = msgspec.field(default_factory=Spans)
    claims: Spans[Holding] = msgspec.field(default_factory=Spans)
    tenants: Spans[TenantRow] = msgspec.field(default_factory=Spans)
    namespaces: Spans[NamespaceRow] = msgspec.field(default_factory=Spans)


class Builder:
    """For each record, `add` the sequencer's changes and gaps, and then call `advance`.

    At any point between records, all the rows taken so far and the open rows together are the tables.
    """

    def __init__(self, cluster: str, system: str, *, changes: bool = True) -> None:
        """Without `changes` that table stays empty, which saves most of the bytes."""
        self._final: list[Row] = []
        self._use(_State(Reach(cluster, system), changes))

    def _use(self, state: _State) -> None:
        self._state = state
        self._specs: dict[tuple[str, str], bytes] = {}  # of queues, by kind and name; only a cache
        self._spans: dict[str, list[tuple[Spans[Any], Callable[[Change], dict[str, Any]]]]] = {
            "Namespace": [(state.namespaces, spans.namespace_labels)]
        }
        # Configured metrics can put the same kinds in the system `custom`, where they must not count again.
        if state.reach.system == "kueue":
            self._spans[CLUSTER_QUEUE.id] = [(state.queues, spans.queue_quotas)]
            self._spans[COHORT.id] = [(state.cohorts, spans.queue_quotas)]
        elif state.reach.system == "capsule":
            self._spans[capsule.POOL.id] = [(state.pools, spans.pool_quotas), (state.claims, spans.pool_claims)]
            self._spans[TENANT.id] = [(state.tenants, spans.tenant_namespaces)]

    def add(self, change: Change | Gap) -> None:
        state = self._state
        if isinstance(change, Gap):
            self._final.append(state.reach.gap(change))
            return
        if state.changes and not (change.repeat and change.type == "RESTORED"):
            field_set = _name_of(change.fields)
            state.field_sets[field_set] = change.fields
            self._final.append(_change_row(change, field_set))
        if change.type == "UNWATCHED":
            self._drop(change, state.reach.heard, deleted=False)
            return
        state.reach.hear(change)
        if change.type != "VANISHED" and not change.emptied and self._may_differ(change):
            self._put(change)
        if change.type in ENDS:
            self._drop(change, change.time, deleted=True)

    def advance(self, record: Record, now: int, sources: Sources) -> None:
        """`now` and `sources` are the sequencer's, after the record."""
        if type(record) is not Absent:
            self._final += self._state.reach.advance(record, now, sources)
        elif (record.system, record.kind) == _WORKLOADS:
            self._state.workloads.miss(record, self._final)
        elif (record.system, record.kind) == _PODS:
            self._state.pods.miss(record)

    def unended(self) -> set[str]:
        """The names of the Workloads or Pods that a later dump could end."""
        return {*self._state.workloads.unended(), *self._state.pods.unended()}

    def take(self) -> list[Row]:
        """The rows that have become final since the last call."""
        final, self._final = self._final, []
        return final

    def open_rows(self) -> Iterator[Row]:
        """The rows that may still change. Use them before the next record."""
        state = self._state
        yield from state.reach.open_rows()
        yield from (FieldSet(state.reach.cluster, state.reach.system, *each) for each in state.field_sets.items())
        yield from state.workloads.open_rows()
        yield from state.pods.open_rows()
        for followers in self._spans.values():
            for each, _ in followers:
                yield from each.open_rows()

    def save(self) -> bytes:
        """All but the final rows, so `take` those first."""
        return msgspec.json.encode(self._state)

    @classmethod
    def restore(cls, saved: bytes) -> Self:
        builder = cls("", "")
        builder._use(msgspec.json.decode(saved, type=_State))
        return builder

    def _may_differ(self, change: Change) -> bool:
        """A queue's status changes with each of its Workloads, and the tables want only its spec."""
        if change.kind not in _QUEUES:
            return True
        spec, key = bytes(view_of(change, _Spec).spec), (change.kind, change.name)
        was, self._specs[key] = self._specs.get(key), spec
        return was != spec

    def _put(self, change: Change) -> None:
        state, which = self._state, (change.system, change.kind)
        if which == _WORKLOADS:
            state.workloads.put(change, self._final)
        elif which == _LOCAL_QUEUES:
            state.workloads.put_local_queue(change)
        elif which == _PODS:
            self._final += state.pods.put(change)
        for each, rows_of in self._spans.get(change.kind, ()):
            self._final += each.put(change, rows_of(change))

    def _drop(self, change: Change, time: int, *, deleted: bool) -> None:
        state, which = self._state, (change.system, change.kind)
        self._specs.pop((change.kind, change.name), None)
        if which == _WORKLOADS:
            state.workloads.drop(change.name, time, self._final, deleted=deleted)
        elif which == _LOCAL_QUEUES:
            state.workloads.cluster_queues.pop(change.name, None)
        elif which == _PODS:
            self._final += state.pods.drop(change.name, time, deleted=deleted)
        for each, _ in self._spans.get(change.kind, ()):
            self._final += each.drop(change.name, time, deleted=deleted)


_WORKLOADS = "kueue", kueue.WORKLOAD.id
_LOCAL_QUEUES = "kueue", LOCAL_QUEUE.id
_QUEUES = frozenset(kind.id for kind in (CLUSTER_QUEUE, LOCAL_QUEUE, COHORT))
_PODS = "scheduler", scheduler.POD.id


@lru_cache(maxsize=256)
def _name_of(fields: tuple[str, ...]) -> str:
    return sha256(msgspec.json.encode(fields)).hexdigest()[:12]


def _change_row(change: Change, field_set: str) -> ChangeRow:
    namespace, _, name = change.name.rpartition("/")
    return ChangeRow(
        change.cluster,
        change.system,
        kind_name(change.kind),
        change.kind,
        namespace,
        name,
        change.uid,
        change.time,
        change.offset,
        change.type,
        change.counts,
        change.first,
        field_set,
        str(change.object, errors="replace") or None,
    )
