"""What one version of a Workload says of its attempt."""

from streams.sequence.changes import Change
from streams.systems import kueue
from streams.systems.kueue.workload_view import WorkloadCondition
from streams.tables.objects import Head, created_at, facts_of, millis, trusted, view_of

_DEACTIVATED = ("Deactivated", "InactiveWorkload")  # The second is the name before Kueue v0.10.
_ABSENT = WorkloadCondition()


class Version:
    __slots__ = ("change", "created_at", "facts", "held", "metadata", "priority", "received", "reservation", "status")

    def __init__(self, change: Change) -> None:
        view, facts = facts_of(change, kueue.WORKLOAD)
        head = view_of(change, Head)
        self.change, self.received, self.status, self.facts = change, change.time, view.status, facts
        self.metadata, self.priority = head.metadata, head.spec.priority
        self.created_at = created_at(head.metadata, change)
        self.held = kueue.quota_held(facts)
        queue = facts.place.cluster_queue
        # It stays on a Workload that finishes, and is also on the parent of a concurrent admission.
        self.reservation = (queue, millis(facts.reserved_at)) if facts.stage.reserved and queue else None

    def trusted(self, own: int | None, earliest: int = 0) -> int:
        created = self.created_at if self.metadata.creation_timestamp else 0
        return trusted(own, max(earliest, created), self.received)

    def is_over(self) -> bool:
        """Whether it neither waits nor holds quota."""
        if self.held.cluster_queue:
            return not self.held.holding
        return self.facts.stage.finished or not self.facts.stage.active

    def ended_at(self) -> int | None:
        if self.held.cluster_queue:
            return self.held.released_at
        return millis(self.facts.evicted_at if self.deactivation() else self.facts.finished_at)

    def deactivation(self) -> str:
        """The reason, once Kueue has written one."""
        stage = self.facts.stage
        return stage.evicted if not stage.active and stage.evicted and stage.evicted.startswith(_DEACTIVATED) else ""

    def was_reactivated(self) -> bool:
        return self._condition("Requeued").reason == "Reactivated"

    def requeued_after(self, time: int) -> int | None:
        own = millis(self._condition("Requeued").last_transition_time)
        return self.trusted(own) if own is not None and own > time else None

    def earlier_runs(self) -> int:
        """How many reservations, at least, came before the one that it has or waits for.

        A deactivation proves none, since Kueue also counts it as an eviction while the Workload waits.
        """
        stage = self.facts.stage
        if not (self.facts.evicted_at or stage.evictions or self.held.earlier_seconds):
            return 0
        is_evicted = stage.evicted is not None and not stage.evicted.startswith(_DEACTIVATED)
        if stage.evictions:
            # Kueue counts one move of a variant to another flavor many times.
            counts = [(why, 1 if why == "FlavorMigration" else count) for why, _, count in stage.evictions]
            runs = sum(count for reason, count in counts if not reason.startswith(_DEACTIVATED))
        else:  # Kueue before v0.12 keeps no statistics.
            runs = is_evicted or (stage.evicted is None and not self.was_reactivated())
        return max(runs - (is_evicted and self.reservation is not None), self.held.earlier_seconds > 0)

    def message(self, outcome: str) -> str:
        condition = {"failed": "Finished", "evicted": "Evicted"}.get(outcome)
        return self._condition(condition).message if condition else ""

    def wait_reason(self) -> tuple[str, str, str]:
        """The columns `waits_for`, `reason` and `message`."""
        if self.reservation:
            checks = [each for each in self.status.admission_checks if each.state != "Ready"]
            messages = [each.message for each in checks if each.message]
            return "check", ", ".join([each.name for each in checks]), "; ".join(messages)
        if self.facts.stage.waiting == "backoff":
            condition = self._condition("Requeued")
            return "backoff", condition.reason, condition.message
        condition = self._condition("QuotaReserved")
        return "quota", condition.reason, condition.message

    def waits_since(self) -> int:
        """When it last moved between the queue, a backoff and a reservation."""
        return self.trusted(max(millis(self.facts.reserved_at) or 0, millis(self.facts.queued_at) or 0) or None)

    def _condition(self, name: str) -> WorkloadCondition:
        for condition in self.status.conditions:
            if condition.type == name:
                return condition
        return _ABSENT
