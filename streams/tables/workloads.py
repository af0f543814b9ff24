"""Follows each Workload through its attempts: in the queue, with quota, and to an outcome.

Who holds quota, and how a run ended, is decided in `systems.kueue`. Times are the Workload's own where it has them,
so they are right even if a change was received late. Deletions, reclaimed pods and changes of labels have none.
"""

from collections import Counter
from collections.abc import Iterator
from functools import lru_cache

from msgspec import Struct
from msgspec.structs import replace

from streams.sequence.changes import Change
from streams.sequence.records import Absent
from streams.systems import kueue
from streams.systems.kueue.kinds import LOCAL_QUEUE
from streams.tables import stints
from streams.tables.objects import facts_of, millis
from streams.tables.rows import Attempt, Dispatched, Holding, Row, Unseen, WaitReason, amount
from streams.tables.stints import Amounts, Holder, Stint
from streams.tables.workload_version import Version

_MOST = 2**31 - 2  # Counts come from the object, and must fit a column.


class Track(Struct, array_like=True, gc=False):
    """What is remembered of a live Workload. Its latest attempt has been given out if that has an end."""

    attempt: Attempt
    is_variant: bool  # of a concurrent admission: it holds the quota, and its parent has the attempts
    seen: int  # when the version before came
    stints: list[Stint] = []
    waiting: WaitReason | None = None
    reservation: tuple[str, int | None] | None = None  # the latest one's ClusterQueue and own time
    released: int = 0  # when it last gave quota back
    runs: int = 0  # how many reservations have ended
    finished: bool = False  # Kueue never takes that back
    let_go: int | None = None  # since when the log follows it no further


class Workloads(Struct):
    """The Workloads of one cluster. Methods add the rows that become final to `out`."""

    tracks: dict[str, Track] = {}
    names: dict[str, str] = {}  # by uid, which is all that a preempted Workload says of its preemptor
    cluster_queues: dict[str, str] = {}  # by LocalQueue

    def put_local_queue(self, change: Change) -> None:
        self.cluster_queues[change.name] = facts_of(change, LOCAL_QUEUE)[1].cluster_queue

    def put(self, change: Change, out: list[Row]) -> None:
        track = self.tracks.get(change.name)
        if track and track.finished and track.let_go is None:
            return
        version = Version(change)
        if track and track.let_go is not None and track.attempt.uid != change.uid:
            out += self._open_rows(track)
            self.names.pop(track.attempt.uid, None)
            track = None
        if track is None:
            track = self.tracks[change.name] = _first_sight(version)
            self.names[change.uid] = change.name
        track.let_go = None
        if track.attempt.ended_at is None and track.attempt.reserved_at is not None:
            if version.reservation != track.reservation:
                self._release(track, version, out)
                _queue_again(track, version, track.released)
        elif track.attempt.ended_at is not None:
            _queue_again(track, version, version.requeued_after(track.attempt.ended_at) or change.time)
        if track.attempt.ended_at is None:
            _note_unseen_runs(track, version, out)
            self._continue(track, version, out)
        track.seen, track.finished = change.time, version.facts.stage.finished

    def drop(self, name: str, time: int, out: list[Row], *, deleted: bool) -> None:
        if not (track := self.tracks.get(name)):
            return
        if not deleted:
            track.let_go = time
            return
        del self.tracks[name]
        self.names.pop(track.attempt.uid, None)
        if track.attempt.ended_at is None:
            if track.attempt.outcome in ("waiting", "running"):
                track.attempt.outcome = "deleted"
            self._end(track, time, out)

    def miss(self, absence: Absent, out: list[Row]) -> None:
        """Nothing shows how or when it ended, so it counts only for as long as it is known to have been there."""
        track = self.tracks.get(absence.name)
        if track and track.attempt.uid == absence.uid and _is_unended(track):
            track.let_go = max(absence.since, track.seen)
            out.append(_unseen(track.attempt, "end", 0, track.let_go, max(absence.time, track.let_go)))

    def unended(self) -> Iterator[str]:
        return (name for name, track in self.tracks.items() if _is_unended(track))

    def open_rows(self) -> Iterator[Row]:
        return (row for track in self.tracks.values() for row in self._open_rows(track))

    def _open_rows(self, track: Track) -> Iterator[Row]:
        if track.attempt.ended_at is None:
            reason = track.attempt.reason if track.let_go is None else "Unwatched"
            yield from self._rows(track, replace(track.attempt, reason=reason, ended_at=track.let_go))

    def _rows(self, track: Track, attempt: Attempt) -> Iterator[Row]:
        until, row = attempt.ended_at, Dispatched if attempt.dispatched else Holding
        yield from stints.holdings(track.stints, until, attempt.attempt, attempt.outcome, row)
        if not track.is_variant:
            if attempt.reserved_at is None:
                attempt.cluster_queue = self._cluster_queue(attempt)
            attempt.preempted_by = attempt.preempted_by or self.names.get(attempt.preempted_by_uid or "-", "")
            yield attempt
        if track.waiting and (until is None or track.waiting.since < until):
            yield replace(track.waiting, until=until)

    def _cluster_queue(self, attempt: Attempt) -> str:
        """The LocalQueue may be seen after its Workload, and be deleted before it."""
        return self.cluster_queues.get(f"{attempt.namespace}/{attempt.local_queue}", attempt.cluster_queue)

    def _end(self, track: Track, time: int, out: list[Row]) -> None:
        attempt = track.attempt
        attempt.ended_at = max(time, attempt.admitted_at or attempt.reserved_at or attempt.queued_at or 0)
        out += self._rows(track, attempt)
        track.stints, track.waiting = [], None
        if attempt.reserved_at is not None:
            track.released, track.runs = attempt.ended_at, track.runs + 1

    def _release(self, track: Track, version: Version, out: list[Row]) -> None:
        """The Workload no longer has the reservation of its attempt."""
        attempt, facts = track.attempt, version.facts
        reserved_at = attempt.reserved_at or 0
        if version.reservation is None:
            self._take_outcome(attempt, version)
            time = version.trusted(version.held.released_at or millis(facts.finished_at))
        else:
            # It has its next reservation already, so the release lies before that.
            time = version.trusted(version.reservation[1])
            requeued = version.requeued_after(reserved_at)
            if requeued is None:
                out.append(_unseen(attempt, "release", 0, reserved_at, time))
            time = min(requeued or time, time)
        if attempt.outcome in ("waiting", "running"):
            reasons = {reason for reason, _, _ in facts.stage.evictions}
            attempt.outcome = "preempted" if reasons == {"Preempted"} else "evicted"
        self._end(track, time, out)

    def _take_outcome(self, attempt: Attempt, version: Version) -> None:
        attempt.outcome, attempt.reason = kueue.outcome(version.facts)
        attempt.message = version.message(attempt.outcome)
        if attempt.outcome != "preempted":
            attempt.preempted_by = attempt.preempted_by_uid = ""
        elif uid := version.facts.preemptor:
            attempt.preempted_by, attempt.preempted_by_uid = self.names.get(uid, attempt.preempted_by), uid

    def _continue(self, track: Track, version: Version, out: list[Row]) -> None:
        attempt, facts, stage = track.attempt, version.facts, version.facts.stage
        attempt.owner_kind, attempt.owner_name = version.metadata.owner()
        owners = [f"{owner.kind}/{owner.name}" for owner in version.metadata.owner_references]
        attempt.owners = tuple(dict.fromkeys([*attempt.owners, *owners]))
        attempt.labels, attempt.priority = version.metadata.labels, version.priority
        attempt.local_queue, attempt.priority_class = facts.place.local_queue[1], facts.place.priority_class
        attempt.dispatched = attempt.dispatched or version.held.dispatched
        if version.reservation:
            _hold(track, version, out)
        else:
            attempt.cluster_queue = self._cluster_queue(attempt)
            attempt.resources = _by_resource(facts.amounts) or attempt.resources
            if attempt.attempt > 1 and version.was_reactivated():
                attempt.queued_at = version.requeued_after(attempt.queued_at or 0) or attempt.queued_at
        # A Workload that is reactivated before its eviction is over still shows the admission of its last attempt.
        if stage.admitted and attempt.admitted_at is None and (millis(facts.admitted_at) or 0) >= track.released:
            attempt.admitted_at = version.trusted(millis(facts.admitted_at), attempt.reserved_at or 0)
        if version.reservation or stage.finished:
            self._take_outcome(attempt, version)
        elif not stage.active:
            attempt.outcome, attempt.reason = "evicted", version.deactivation() or "Deactivated"
            attempt.message = version.message("evicted") if version.deactivation() else ""
        if version.is_over():
            time = version.trusted(version.ended_at())
            if attempt.reserved_at is None and (stage.reserved or attempt.outcome == "succeeded"):
                out.append(_unseen(attempt, "runs", 0, attempt.created_at, time))  # It has lost its admission.
            _wait(track, None, attempt.admitted_at or time, out)
            self._end(track, time, out)
        elif attempt.admitted_at is not None:
            _wait(track, None, attempt.admitted_at, out)
        elif not track.is_variant:
            reason, was = version.wait_reason(), track.waiting
            # Kueue dates a condition's status, but not a new reason for the same status.
            own = max(version.waits_since(), attempt.queued_at or 0)
            _wait(track, reason, own if not was or not was.reason or own > was.since else version.received, out)


def _is_unended(track: Track) -> bool:
    return track.attempt.ended_at is None and track.let_go is None


def _first_sight(version: Version) -> Track:
    change, created = version.change, version.created_at
    namespace, _, name = change.name.rpartition("/")
    attempt = Attempt(change.cluster, namespace, name, change.uid, created, queued_at=created)
    return Track(attempt, version.facts.stage.is_variant, created)


def _queue_again(track: Track, version: Version, time: int) -> None:
    """Begin the next attempt, if the Workload is back in the queue or has been through it."""
    if version.is_over() and version.reservation in (None, track.reservation):
        return
    last = track.attempt
    which = last.cluster, last.namespace, last.name, last.uid, last.created_at
    track.attempt = Attempt(*which, attempt=last.attempt + 1, queued_at=time, dispatched=last.dispatched)
    track.attempt.resources, track.attempt.owners = last.resources, last.owners


def _note_unseen_runs(track: Track, version: Version, out: list[Row]) -> None:
    missed = min(version.earlier_runs(), _MOST) - track.runs
    if missed <= 0:
        return
    attempt, until = track.attempt, version.trusted(millis(version.facts.reserved_at))
    seconds = 0 if track.runs else min(max(version.held.earlier_seconds, 0), _MOST)
    out.append(_unseen(attempt, "runs", seconds, min(track.seen, until), until))
    track.runs += missed
    attempt.attempt = min(attempt.attempt + missed, _MOST)
    if not version.reservation:
        attempt.queued_at = until
    else:  # `Requeued` keeps the time of the first preemption through those that follow.
        attempt.queued_at = version.requeued_after(attempt.created_at) if track.runs == 1 else None


def _hold(track: Track, version: Version, out: list[Row]) -> None:
    attempt, held, since = track.attempt, version.held, version.received
    if is_new := attempt.reserved_at is None:
        if version.reservation != track.reservation:
            since = version.trusted(millis(version.facts.reserved_at), track.released)
        track.reservation, attempt.reserved_at = version.reservation, since
        attempt.cluster_queue = version.facts.place.cluster_queue
        attempt.resources = _by_resource(held.granted or version.facts.amounts)
        if attempt.queued_at is not None:
            attempt.queued_at = min(attempt.queued_at, since)
    if not held.cluster_queue:
        return
    holder = Holder(
        attempt.cluster,
        "kueue",
        attempt.namespace,
        attempt.name,
        attempt.uid,
        attempt.created_at,
        attempt.owner_kind,
        attempt.owner_name,
        attempt.labels,
        attempt.cluster_queue,
        attempt.local_queue,
        attempt.priority_class,
    )
    if is_new and held.granted and since < version.received:
        stints.extend(track.stints, since, holder, held.granted)
        out.append(_unseen(attempt, "reclaim", 0, since, version.trusted(held.released_at)))
        since = version.received
    stints.extend(track.stints, since, holder, held.amounts)


def _wait(track: Track, reason: tuple[str, str, str] | None, since: int, out: list[Row]) -> None:
    was, attempt = track.waiting, track.attempt
    if was:
        if (was.waits_for, was.reason, was.message) == reason:
            return
        if was.since < since:
            out.append(replace(was, until=since))
        since = max(since, was.since)
    which = attempt.cluster, attempt.namespace, attempt.name, attempt.uid, attempt.created_at, attempt.attempt
    track.waiting = WaitReason(*which, *reason, since, None) if reason else None


def _unseen(attempt: Attempt, what: str, seconds: int, since: int, until: int) -> Unseen:
    which = attempt.cluster, attempt.namespace, attempt.name, attempt.uid, attempt.created_at
    return Unseen(*which, what, seconds, since, until)


@lru_cache(maxsize=4096)
def _by_resource(amounts: Amounts) -> dict[str, str]:
    totals: Counter[str] = Counter()
    for _, resource, thousandths in amounts:
        totals[resource] += thousandths
    return {resource: amount(total) for resource, total in totals.items()}
