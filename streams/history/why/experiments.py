"""The story of a Katib Experiment: its Trials, their outcomes and their times."""

from streams.clock import timestamp
from streams.history.why.names import Found
from streams.history.why.objects import Condition, Object, Version, millis, version, versions
from streams.history.why.sql import Database, life_of, moment, query, trust_notes
from streams.history.why.story import ExperimentStory, Run

KIND = "Experiment"
_ENDS = ("Succeeded", "Failed", "Killed", "EarlyStopped", "MetricsUnavailable")


def story(db: Database, found: Found) -> ExperimentStory:
    log, last = life_of(db, found.cluster, "katib"), versions(db, KIND, found)[-1]
    created = millis(last.object.metadata.creation_timestamp) or found.since
    rows = query(
        db,
        """SELECT epoch_ms(max(time)) AS time, arg_max(type, (time, "offset")) AS type,
                  arg_max(object, (time, "offset")) AS object
           FROM changes WHERE cluster = $cluster AND kind = 'Trial' AND namespace = $namespace
            AND time >= make_timestamptz($created * 1000::BIGINT) AND coalesce(contains(object, $name), true)
           GROUP BY name, uid HAVING count(object) > 0""",
        created=min(created, found.since),
        **found._asdict(),
    )
    trials = [_run(each, log.until) for each in map(version, rows) if _belongs(each.object, found)]
    trials.sort(key=lambda trial: (trial.started_at or "", trial.name))
    notes = trust_notes(db, log, (KIND, "Trial"), found.namespace, created, last.time if last.gone else None)
    if not trials:
        notes.append("The log has none of its Trials.")
    return ExperimentStory(found.cluster, found.namespace, timestamp(log.until), _run(last, log.until), trials, notes)


def _belongs(trial: Object, experiment: Found) -> bool:
    """The uid tells it from the Trials of an earlier Experiment of the same name."""
    for owner in trial.metadata.owner_references:
        if owner.kind == KIND:
            return owner.uid == experiment.uid if owner.uid and experiment.uid else owner.name == experiment.name
    return trial.metadata.labels.get("katib.kubeflow.org/experiment") == experiment.name


def _run(last: Version, end: int) -> Run:
    metadata, status = last.object.metadata, last.object.status
    # Katib moves a condition to the end when it changes.
    latest = next((each for each in reversed(status.conditions) if each.status == "True"), Condition("Unknown"))
    started, ended = millis(status.start_time or metadata.creation_timestamp), None
    if latest.type in _ENDS:
        ended = millis(status.completion_time or latest.last_transition_time)
    elif last.gone:
        latest, ended = Condition("Deleted"), last.time
    seconds = None if started is None else max((ended or end) - started, 0) / 1000
    return Run(metadata.name, latest.type, latest.reason, latest.message, moment(started), moment(ended), seconds)
