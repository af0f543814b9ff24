"""What a Workload holds, and how a run ended. The live counters and the tables of the past both follow these rules."""

from collections.abc import Sequence
from datetime import datetime
from functools import lru_cache
from typing import Literal, NamedTuple

from streams.api.metrics import Row
from streams.api.views import seconds
from streams.systems.kueue import families
from streams.systems.kueue.amounts import Amounts
from streams.systems.kueue.workloads import Workload

Outcome = Literal["waiting", "running", "succeeded", "failed", "preempted", "evicted", "deleted"]

# An elastic job's slice is replaced by one of another size, and its work goes on. Every other reason is a failure.
_FINISHES: dict[str, Outcome] = {
    "Succeeded": "succeeded",
    "WorkloadSliceReplaced": "succeeded",
    "OwnerNotFound": "deleted",
}


def holdings(workload: Workload) -> Sequence[Row]:
    stage = workload.stage
    if not stage.holding:
        return ()
    charged = workload.amounts if stage.worker is None else ()
    return _holdings(workload.place.cluster_queue, charged, stage.active, stage.admitted)


@lru_cache(maxsize=1 << 14)  # It runs twice for each change, and most changes leave the result as it was.
def _holdings(queue: str, charged: Amounts, active: bool, admitted: bool) -> Sequence[Row]:
    rows: list[Row] = [(families.RESOURCE_SECONDS, (queue, flavor, name), amount) for flavor, name, amount in charged]
    if active:
        rows.append((families.RESERVING, (queue,), 1))
        if admitted:
            rows.append((families.RUNNING, (queue,), 1))
    return tuple(rows)


class HeldQuota(NamedTuple):
    """A Workload's latest reservation. Times are the object's own, in milliseconds, or None where it has none.

    | The Workload                         | holding | cluster_queue, amounts, reserved_at | released_at      |
    | has quota, even if evicted           | True    | set                                 | None             |
    | finished with quota                  | False   | still set                           | the finish       |
    | was deactivated with quota           | False   | still set                           | the deactivation |
    | gave its quota back, or never had it | False   | "", () and None                     | the give-back    |

    In the last case `released_at` means something only if an earlier version was holding. Reclaimed pods
    lower `amounts` and keep `reserved_at`: the object does not say when that happened.
    """

    holding: bool
    cluster_queue: str
    namespace: str
    local_queue: str
    amounts: Amounts
    reserved_at: int | None
    released_at: int | None
    granted: Amounts = ()  # what was held from `reserved_at`, if pods have been reclaimed since
    earlier_seconds: int = 0  # for how long it was admitted in earlier runs, which the object does not date
    # It is a MultiKueue manager's copy of a job that runs in another cluster, and so belongs in no sum of hours.
    # Some versions do not show this. If one does, it is true of the whole Workload.
    dispatched: bool = False


def quota_held(facts: Workload) -> HeldQuota:
    place, stage = facts.place, facts.stage
    holding, changed_at = facts.stage.holding, millis(facts.reserved_at)
    has_admission = stage.reserved and place.cluster_queue != "" and not stage.is_parent
    freed_at = changed_at if not stage.reserved else millis(_freed_at(facts)) if has_admission and not holding else None
    return HeldQuota(
        holding,
        place.cluster_queue if has_admission else "",
        *place.local_queue,
        facts.amounts if has_admission else (),
        changed_at if has_admission else None,
        freed_at,
        facts.granted,
        facts.earlier_seconds,
        stage.worker is not None,
    )


def _freed_at(facts: Workload) -> datetime | None:
    """A Workload that was already evicted for another reason does not say when it was deactivated."""
    if not facts.stage.active and (facts.stage.evicted or "").startswith(("Deactivated", "InactiveWorkload")):
        return facts.evicted_at
    return facts.finished_at


def outcome(facts: Workload) -> tuple[Outcome, str]:
    """How the latest run stands, and Kueue's reason. An eviction shows until the Workload reserves quota again.

    A job that fails because its pods were evicted has the eviction as its outcome.
    """
    stage = facts.stage
    finish = _FINISHES.get(stage.finish_reason, "failed") if stage.finished else None
    if stage.evicted is not None and (finish is None or (finish != "succeeded" and stage.reserved)):
        if stage.evicted == "Preempted":
            return "preempted", stage.preempted[0] if stage.preempted else stage.evicted
        return "evicted", stage.evicted
    if finish:
        return finish, stage.finish_reason
    return "running" if stage.admitted else "waiting", ""


def millis(time: datetime | None) -> int | None:
    return None if time is None else seconds(time) * 1000
