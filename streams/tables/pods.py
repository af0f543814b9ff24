"""What Pods held: their requests, from their binding to a node until they finish or are deleted."""

from collections.abc import Iterator

from msgspec import Struct, field

from streams.api.views import Condition, Time, View
from streams.sequence.changes import Change
from streams.sequence.records import Absent
from streams.systems.kueue.amounts import requested
from streams.systems.kueue.workload_view import PodSet, PodSpec, Template, WorkloadSpec, WorkloadStatus
from streams.tables import stints
from streams.tables.objects import Metadata, created_at, millis, trusted, view_of
from streams.tables.rows import Row
from streams.tables.stints import Holder, Stint

_NO_STATUS = WorkloadStatus()


class _Spec(PodSpec):
    node_name: str = ""
    priority_class_name: str = ""


class _Terminated(View):
    finished_at: Time | None = None


class _State(View):
    terminated: _Terminated | None = None


class _Container(View):
    state: _State = field(default_factory=_State)


class _Status(View):
    phase: str = ""
    reason: str = ""
    conditions: tuple[Condition, ...] = ()
    container_statuses: tuple[_Container, ...] = ()
    init_container_statuses: tuple[_Container, ...] = ()


class _Pod(View):
    metadata: Metadata = field(default_factory=Metadata)
    spec: _Spec = field(default_factory=_Spec)
    status: _Status = field(default_factory=_Status)

    def condition(self, name: str) -> Condition | None:
        return next((each for each in self.status.conditions if each.type == name and each.status == "True"), None)


class _Run(Struct, array_like=True, gc=False):
    uid: str
    stints: list[Stint] | None  # None once the Pod has finished
    disruption: str = ""  # the outcome, if the Pod is being preempted or evicted
    let_go: int | None = None  # since when the log follows it no further


class Pods(Struct):
    """The bound Pods of one cluster."""

    runs: dict[str, _Run] = {}

    def put(self, change: Change) -> Iterator[Row]:
        run = self.runs.get(change.name)
        if run and run.let_go is not None:
            if run.uid != change.uid:
                yield from _rows(self.runs.pop(change.name))
            run.let_go = None
        pod = view_of(change, _Pod)
        if not pod.spec.node_name:
            return
        run = self.runs.setdefault(change.name, _Run(change.uid, []))
        if run.stints is None:
            return
        _hold(run.stints, pod, change)
        if disruption := pod.condition("DisruptionTarget"):
            run.disruption = "preempted" if disruption.reason == "PreemptionByScheduler" else "evicted"
        else:
            run.disruption = "evicted" if pod.status.reason == "Evicted" else ""
        if pod.status.phase in ("Succeeded", "Failed"):
            # The kubelet gives a Pod that is being deleted a last phase, which says only how its containers exited.
            failure = "deleted" if pod.metadata.deletion_timestamp else "failed"
            outcome = run.disruption or ("succeeded" if pod.status.phase == "Succeeded" else failure)
            yield from stints.holdings(run.stints, trusted(_finished_at(pod), 0, change.time), 0, outcome)
            run.stints = None

    def drop(self, name: str, time: int, *, deleted: bool) -> Iterator[Row]:
        if run := self.runs.get(name):
            if deleted:
                yield from stints.holdings(self.runs.pop(name).stints or [], time, 0, run.disruption or "deleted")
            else:
                run.let_go = time

    def miss(self, absence: Absent) -> None:
        run = self.runs.get(absence.name)
        if run and run.uid == absence.uid and run.let_go is None:
            run.let_go = absence.since

    def unended(self) -> Iterator[str]:
        return (name for name, run in self.runs.items() if run.stints and run.let_go is None)

    def open_rows(self) -> Iterator[Row]:
        return (row for run in self.runs.values() for row in _rows(run))


def _rows(run: _Run) -> Iterator[Row]:
    return stints.holdings(run.stints or [], run.let_go, 0, "running")


def _hold(held: list[Stint], pod: _Pod, change: Change) -> None:
    metadata, spec, since = pod.metadata, pod.spec, change.time
    created = held[0].holder.created_at if held else created_at(metadata, change)
    if not held:
        # A Pod that was created with its node's name has passed no scheduler, and may lack the condition.
        scheduled = pod.condition("PodScheduled")
        since = trusted(millis(scheduled.last_transition_time), created, change.time) if scheduled else created
    namespace, _, name = change.name.rpartition("/")
    holder = Holder(change.cluster, "pods", namespace, name, change.uid, created, *metadata.owner(), metadata.labels)
    holder.priority_class, holder.node = spec.priority_class_name, spec.node_name
    # Kueue adds up a Pod's containers by the scheduler's own rule.
    amounts = requested(WorkloadSpec(pod_sets=(PodSet(template=Template(spec)),)), _NO_STATUS)
    stints.extend(held, since, holder, amounts)


def _finished_at(pod: _Pod) -> int | None:
    """When its last container ended, unless some container has not said."""
    status = pod.status
    ends = [each.state.terminated for each in status.container_statuses]
    if not ends or not all(ends):
        return None
    ends += [each.state.terminated for each in status.init_container_statuses]
    # The kubelet gives a container whose fate it does not know the time 0.
    return max(millis(end.finished_at) or 0 for end in ends if end) or None
