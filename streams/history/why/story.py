"""A story, as data. Times are RFC 3339 in UTC, and amounts are in cores, bytes or devices.

Text that is not known is empty. A number or a time that is not known, or has not come, is None.
"""

from msgspec import Struct


class WhyQuestion(Struct, frozen=True):
    name: str  # KIND/NAME as kubectl takes it, or a name alone
    namespace: str = ""  # An empty name stands for all.
    cluster: str = ""


class Job(Struct):
    """Another job. Its names are empty if the one who asks may not see its namespace."""

    namespace: str
    name: str  # "Kind/name" of the owner, or else of the Workload
    workload: str
    cluster_queue: str
    priority: int | None = None
    amount: float | None = None  # of the attempt's `contested` resource
    seconds: float | None = None  # for how long it held that amount during the wait
    queued_at: str | None = None
    admitted_at: str | None = None


class Jobs(Struct):
    """The first few of `count` jobs."""

    count: int = 0
    first: list[Job] = []


class Reason(Struct):
    """A span in which something waited for the same reason."""

    waits_for: str
    reason: str
    message: str
    since: str
    seconds: float


class Hours(Struct):
    flavor: str
    resource: str
    used: float
    lost: float  # the part of `used` in runs that failed, or were preempted or evicted


class Room(Struct):
    """How much of a quota is free at the end of the log. It is negative while a ClusterQueue borrows."""

    kind: str  # ClusterQueue, Cohort or ResourcePool
    name: str
    flavor: str
    resource: str
    quota: float
    free: float


class Attempt(Struct):
    attempt: int
    local_queue: str
    cluster_queue: str
    priority: int
    resources: dict[str, float]
    queued_at: str | None
    reserved_at: str | None
    admitted_at: str | None
    ended_at: str | None
    waited_seconds: float | None  # until it was admitted, or left the queue, or the log ends
    ran_seconds: float | None
    outcome: str
    reason: str
    message: str
    contested: str = ""  # the resource by which other jobs are measured
    reasons: list[Reason] = []
    holders: Jobs | None = None  # those that held quota while it waited for some, the largest first
    admitted_before: Jobs | None = None  # those admitted during its wait, beginning with any that came after it
    preempted_by: Job | None = None
    hours: list[Hours] = []
    # These two are set only if it waits for quota at the end of the log.
    room: list[Room] = []
    ahead: Jobs | None = None


class WorkloadStory(Struct):
    cluster: str
    namespace: str
    name: str
    uid: str
    owner: str  # "Kind/name"
    as_of: str
    attempts: list[Attempt]
    hours: list[Hours] = []
    notes: list[str] = []  # what the log cannot show


class ClaimStory(Struct):
    cluster: str
    namespace: str
    name: str
    as_of: str
    pool: str
    resources: dict[str, float]
    state: str  # "granted", "waiting" or "deleted"
    granted_at: str | None  # when the log last showed it become granted
    deleted_at: str | None
    reasons: list[Reason]
    room: list[Room]
    held_by: dict[str, dict[str, float]]  # what each namespace has been granted of those resources, "" for hidden ones
    notes: list[str]


class Run(Struct):
    """An Experiment or a Trial."""

    name: str
    outcome: str  # Katib's latest condition, or "Deleted" if it was deleted before it ended
    reason: str
    message: str
    started_at: str | None
    ended_at: str | None
    seconds: float | None


class ExperimentStory(Struct):
    cluster: str
    namespace: str
    as_of: str
    experiment: Run
    trials: list[Run]
    notes: list[str]


class Story(Struct):
    """Names are used again, so one name can have several stories. The newest comes last."""

    workloads: list[WorkloadStory] = []
    claims: list[ClaimStory] = []
    experiments: list[ExperimentStory] = []
    notes: list[str] = []
