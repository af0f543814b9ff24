"""A story in plain sentences."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from streams.history.text import aligned, duration, in_cluster, is_bytes, printable
from streams.history.why.story import (
    Attempt,
    ClaimStory,
    ExperimentStory,
    Hours,
    Job,
    Jobs,
    Reason,
    Room,
    Run,
    Story,
    WorkloadStory,
)

_MOST_JOBS, _MOST_REASONS = 5, 8
_WAITS_FOR = {"quota": "for quota", "check": "for the check", "backoff": "held back", "pool": "for the pool"}
_STANDS = {"waiting": "is waiting", "running": "is running", "succeeded": "succeeded", "failed": "failed"}


def lines(story: Story) -> list[str]:
    parts = [
        *map(_workload, story.workloads),
        *map(_claim, story.claims),
        *map(_experiment, story.experiments),
        _notes(story.notes),
    ]
    text = [printable(line) for part in map(list, parts) if part for line in ("", *part)]
    return text[1:]


def _workload(story: WorkloadStory) -> Iterator[str]:
    outcome = story.attempts[-1].outcome
    known_as = f"{_named(story.namespace, story.owner)} (Workload {story.name})"
    subject = known_as if story.owner else f"Workload {story.namespace}/{story.name}"
    yield f"{subject}{in_cluster(story.cluster)} {_STANDS.get(outcome, f'was {outcome}')}, as of {story.as_of}."
    if len(story.attempts) > 1 and story.hours:
        yield f"In {len(story.attempts)} attempts it used {_hours(story.hours)}."
    for attempt in story.attempts:
        queue = (
            f"ClusterQueue {attempt.cluster_queue}" if attempt.cluster_queue else f"LocalQueue {attempt.local_queue}"
        )
        asks = f"{_amounts(attempt.resources)} " if attempt.resources else ""
        yield ""
        yield f"Attempt {attempt.attempt}: {asks}in {queue}, at priority {attempt.priority}"
        yield from (f"  {line}" for line in (*_wait(attempt), *_run(attempt)))
    if story.notes:
        yield from ("", *_notes(story.notes))


def _wait(attempt: Attempt) -> Iterator[str]:
    if attempt.waited_seconds is None:
        yield "The log does not show when it was queued."
    elif attempt.waited_seconds or not attempt.admitted_at:
        waited = "has waited" if attempt.outcome == "waiting" and not attempt.ended_at else "waited"
        yield f"Queued at {attempt.queued_at}, and {waited} {duration(attempt.waited_seconds)}."
    yield from _reasons(attempt.reasons)

    def holder(job: Job) -> str:
        queue = f" in {job.cluster_queue}" if job.name and job.cluster_queue != attempt.cluster_queue else ""
        return f"{_job(job)}{queue} ({_amount(attempt.contested, job.amount or 0)} for {duration(job.seconds or 0)})"

    def admitted(job: Job) -> str:
        came_later = job.queued_at and attempt.queued_at and job.queued_at > attempt.queued_at
        return f"{_job(job)} (priority {job.priority}{', queued later' if came_later else ''})"

    def ahead(job: Job) -> str:
        asks = f", {_amount(attempt.contested, job.amount)}" if job.amount else ""
        return f"{_job(job)} (priority {job.priority}{asks})"

    yield from _list("Quota was held meanwhile by", attempt.holders, holder)
    yield from _list("Admitted before it", attempt.admitted_before, admitted)
    yield from map(_room, attempt.room)
    yield from _list("Ahead of it by priority and age", attempt.ahead, ahead)
    if attempt.ahead and not attempt.ahead.count:
        yield "Nothing in the log is ahead of it by priority and age."


def _run(attempt: Attempt) -> Iterator[str]:
    if attempt.admitted_at:
        at_once = " with no wait" if attempt.waited_seconds == 0 else ""
        ran = "ran" if attempt.ended_at else "has run"
        yield f"Admitted at {attempt.admitted_at}{at_once}, and {ran} {duration(attempt.ran_seconds or 0)}."
    if attempt.reason == "Unwatched":
        yield f"The log follows it no further than {attempt.ended_at}."
    elif attempt.outcome not in ("waiting", "running"):
        ending = attempt.outcome.capitalize()
        if job := attempt.preempted_by:
            ending += f" by {_job(job)}" + (f" (priority {job.priority})" if job.priority is not None else "")
        elif attempt.outcome == "preempted":
            ending += " by a job that the log does not name"
        when = f" at {attempt.ended_at}" if attempt.ended_at else ", but it still holds its quota"
        never = "" if attempt.admitted_at else ", without having been admitted"
        reason = "" if attempt.reason.lower() in ("", attempt.outcome) else f": {attempt.reason}"
        yield f"{_explained(f'{ending}{when}{never}{reason}', attempt.message)}."
    if attempt.hours:
        yield f"It used {_hours(attempt.hours)}."


def _claim(story: ClaimStory) -> Iterator[str]:
    stands = {"granted": "is granted", "waiting": "is not granted", "deleted": "was deleted"}[story.state]
    yield f"ResourcePoolClaim {story.namespace}/{story.name}{in_cluster(story.cluster)} {stands}, as of {story.as_of}."
    yield f"  It asks the pool {story.pool} for {_amounts(story.resources)}."
    yield from (f"  {line}" for line in (*_reasons(story.reasons), *map(_room, story.room)))
    for event, time in ("Granted", story.granted_at), ("Deleted", story.deleted_at):
        if time:
            yield f"  {event} at {time}."
    for namespace, amounts in list(story.held_by.items())[:_MOST_JOBS]:
        yield f"  Granted to {f'the namespace {namespace}' if namespace else 'other teams'}: {_amounts(amounts)}."
    if len(story.held_by) > _MOST_JOBS:
        yield f"  {len(story.held_by) - _MOST_JOBS} more namespaces have grants."
    yield from _notes(story.notes)


def _experiment(story: ExperimentStory) -> Iterator[str]:
    def took(run: Run) -> str:
        return "" if run.seconds is None else duration(run.seconds)

    def trouble(run: Run) -> str:
        return "" if run.outcome in ("Created", "Running", "Succeeded") else run.message or run.reason

    run = story.experiment
    yield f"Experiment {story.namespace}/{run.name}{in_cluster(story.cluster)}: {run.outcome}, as of {story.as_of}."
    if run.started_at:
        yield f"  Started at {run.started_at}, and {'ran' if run.ended_at else 'has run'} {took(run)}."
    if run.reason:
        yield f"  {_explained(run.reason, run.message)}"
    if story.trials:
        outcomes = Counter(trial.outcome for trial in story.trials).most_common()
        yield f"  Trials: {', '.join(f'{count} {outcome}' for outcome, count in outcomes)}."
        yield ""
        rows = [
            [trial.name, trial.outcome, trial.started_at or "", took(trial), trouble(trial)] for trial in story.trials
        ]
        yield from aligned([["trial", "outcome", "started", "time", ""], *rows], right={3})
    yield from _notes(story.notes)


def _reasons(reasons: list[Reason]) -> Iterator[str]:
    """Kueue rewords its message whenever the free quota changes, so the middle of a long list is left out."""

    def line(span: Reason) -> str:
        waits = f"{duration(span.seconds)} {_WAITS_FOR.get(span.waits_for, span.waits_for)}"
        if not span.reason:
            return f"  {waits}, with no reason given"
        if span.message.startswith("Preempted to accommodate"):
            return f"  {waits}: back in the queue after its preemption"
        return f"  {waits}{' ' if span.waits_for == 'check' else ': '}{_explained(span.reason, span.message)}"

    half = _MOST_REASONS // 2
    reasons = [span for span in reasons[:-1] if span.seconds] + reasons[-1:]
    if len(reasons) <= _MOST_REASONS + 1:
        yield from map(line, reasons)
        return
    yield from map(line, reasons[:half])
    between = reasons[half:-half]
    seconds, names = sum(span.seconds for span in between), dict.fromkeys(span.reason for span in between)
    yield f"  {duration(seconds)} with {len(between)} changes of message: {', '.join(filter(None, names))}"
    yield from map(line, reasons[-half:])


def _list(title: str, jobs: Jobs | None, word: Callable[[Job], str]) -> Iterator[str]:
    if jobs and jobs.count:
        shown = jobs.first[:_MOST_JOBS]
        more = f", and {jobs.count - len(shown)} more" if jobs.count > len(shown) else ""
        yield f"{title}: {', '.join(map(word, shown))}{more}."


def _room(room: Room) -> str:
    flavor, quota = f" ({room.flavor})" if room.flavor else "", _amount(room.resource, room.quota)
    if room.free < 0:
        return f"{room.kind} {room.name} is {_number(room.resource, -room.free)} over its {quota}{flavor}."
    return f"Free in {room.kind} {room.name}: {_number(room.resource, room.free)} of {quota}{flavor}."


def _hours(hours: list[Hours]) -> str:
    all_lost = all(0 < each.lost == each.used for each in hours)

    def used(each: Hours) -> str:
        flavor = f" ({each.flavor})" if each.flavor else ""
        lost = f", {_number(each.resource, each.lost)} of them lost" if each.lost and not all_lost else ""
        return f"{_amount(each.resource, each.used)}-hours{flavor}{lost}"

    return "; ".join(map(used, hours)) + (", all lost" if all_lost else "")


def _number(resource: str, amount: float) -> str:
    value = amount / 2**30 if is_bytes(resource) else amount
    digits = f"{value:.3g}" if 0.0001 <= value < 1 else f"{value:,.2f}".rstrip("0").rstrip(".")
    return f"{digits} GiB" if is_bytes(resource) else digits


def _amount(resource: str, amount: float) -> str:
    return f"{_number(resource, amount)} {resource}"


def _amounts(amounts: dict[str, float]) -> str:
    return ", ".join(_amount(*each) for each in sorted(amounts.items()))


def _job(job: Job) -> str:
    return _named(job.namespace, job.name) if job.name else "another team's job"


def _named(namespace: str, kind_and_name: str) -> str:
    return kind_and_name.replace("/", f" {namespace}/", 1)


def _explained(reason: str, message: str) -> str:
    return f"{reason} ({message})" if message else reason


def _notes(notes: Iterable[str]) -> Iterator[str]:
    return (f"Note: {note}" for note in notes)
