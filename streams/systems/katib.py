"""Katib, Kubeflow's hyperparameter tuner: Experiments and their Trials, under the controller's own names.

The counters outlive restarts, where the controller's begin again at zero, so compare the two with `increase()`.
"""

from collections.abc import Iterator

from msgspec import field

from streams.api.fields import stored
from streams.api.metrics import Counter, Gauge, Owner, Row
from streams.api.system import Context, Facts, Kind, System
from streams.api.views import Condition, Metadata, View, seconds
from streams.systems.namespaces import namespace_kind

# The metrics


def _current(name: str, help: str) -> Gauge:
    return Gauge(name, help, ("namespace", "status"), upstream=True)


def _total(name: str, help: str, differs: str) -> Counter:
    return Counter(name, help, ("namespace",), upstream=True, mark="derived", differs=differs)


_CREATION = "Counts each uid once, also while Katib is down. Katib counts each time that it adds its finalizer."
_DELETION = "Counts when the object is gone. Katib counts when it removes its finalizer."
_OUTCOME = "Counts each stored outcome once. Katib counts again when it has to retry the status write."

EXPERIMENTS = _current("katib_experiments_current", "Experiments that exist, by their latest condition.")
EXPERIMENTS_CREATED = _total("katib_experiment_created_total", "Experiments created.", _CREATION)
EXPERIMENTS_DELETED = _total("katib_experiment_deleted_total", "Experiments deleted.", _DELETION)
EXPERIMENTS_SUCCEEDED = _total(
    "katib_experiment_succeeded_total",
    "Times that an Experiment succeeded. One that is resumed can succeed again.",
    f"{_OUTCOME} It also counts a finished Experiment without maxTrialCount on every pass.",
)
EXPERIMENTS_FAILED = _total(
    "katib_experiment_failed_total",
    "Experiments that failed.",
    f"{_OUTCOME} It leaves out Experiments whose Suggestion failed.",
)
TRIALS = _current("katib_trials_current", "Trials that exist, by their latest condition.")
TRIALS_CREATED = _total("katib_trial_created_total", "Trials created.", _CREATION)
TRIALS_DELETED = _total("katib_trial_deleted_total", "Trials deleted.", _DELETION)
TRIAL_OUTCOMES = {
    "Succeeded": _total("katib_trial_succeeded_total", "Trials that succeeded.", _OUTCOME),
    "Failed": _total("katib_trial_failed_total", "Trials that failed.", _OUTCOME),
    "MetricsUnavailable": _total(
        "katib_trial_metrics_unavailable_total", "Trials that ended without reporting their objective.", _OUTCOME
    ),
}

# The view: the fields that are read, which both kinds share


class Spec(View):
    max_trial_count: int | None = None


class Status(View):
    conditions: tuple[Condition, ...] = ()

    def latest(self) -> str:
        """Katib moves a condition to the end when it changes, so position decides, not status or time."""
        return self.conditions[-1].type if self.conditions else "Unknown"

    def holding(self, type: str) -> Condition | None:
        for condition in self.conditions:
            if condition.type == type:
                return condition if condition.status == "True" else None
        return None


class KatibObject(View):
    metadata: Metadata = field(default_factory=Metadata)
    spec: Spec = field(default_factory=Spec)
    status: Status = field(default_factory=Status)


# Experiments

Success = tuple[int | None, int | None]  # its time, and maxTrialCount as it stood then


class Experiment(Facts, frozen=True):
    namespace: str
    status: str
    failed: bool
    memo: Success | None  # the success that was counted, for as long as it holds


def read_experiment(view: KatibObject, context: Context) -> Experiment:
    status = view.status
    failed = status.holding("Failed") is not None
    return Experiment(view.metadata.namespace, status.latest(), failed, _success(view, context.memo))


def _success(view: KatibObject, counted: Success | None) -> Success | None:
    succeeded = view.status.holding("Succeeded")
    if succeeded is None:
        return None
    time = seconds(succeeded.last_transition_time) if succeeded.last_transition_time else None
    budget = view.spec.max_trial_count
    if counted is None:
        return time, budget
    # A whole resume can fall into a watch gap. A new time alone does not prove one, because Katib
    # keeps stamping a finished Experiment that has no maxTrialCount. A resume needs a raised budget too.
    counted_time, counted_budget = counted
    raised = budget is not None and counted_budget is not None and budget > counted_budget
    return (time, budget) if raised and time != counted_time else (counted_time, counted_budget)


def count_experiment(before: Experiment | None, after: Experiment | None, context: Context) -> Iterator[Row]:
    if after is None:
        assert before is not None
        yield EXPERIMENTS_DELETED, (before.namespace,), 1
        return
    labels = (after.namespace,)
    if before is None:
        yield EXPERIMENTS_CREATED, labels, 1
    if after.memo and not (before and before.memo == after.memo):
        yield EXPERIMENTS_SUCCEEDED, labels, 1
    if after.failed and not (before and before.failed):
        yield EXPERIMENTS_FAILED, labels, 1


EXPERIMENT = Kind(
    group="kubeflow.org",
    name="Experiment",
    plural="experiments",
    versions=("v1beta1",),
    # Users fill parameters, assignments, and the settings of algorithms and collectors with whatever they like.
    fields=stored(
        "spec.{maxFailedTrialCount, maxTrialCount, objective, parallelTrialCount, resumePolicy}",
        "spec.{algorithm.algorithmName, earlyStopping.algorithmName, metricsCollectorSpec.collector.kind}",
        "spec.trialTemplate.{primaryContainerName, retain}",
        "status.{completionTime, conditions, lastReconcileTime, startTime}",
        "status.currentOptimalTrial.{bestTrialName, observation}",
        """status.{trialMetricsUnavailable, trials, trialsEarlyStopped, trialsFailed, trialsKilled, trialsPending,
            trialsRunning, trialsSucceeded}""",
        """status.{earlyStoppedTrialList, failedTrialList, killedTrialList, metricsUnavailableTrialList,
            pendingTrialList, runningTrialList, succeededTrialList}""",
    ),
    view=KatibObject,
    facts=Experiment,
    read=read_experiment,
    gauges=lambda experiment: [(EXPERIMENTS, (experiment.namespace, experiment.status), 1)],
    counts=count_experiment,
)

# Trials


class Trial(Facts, frozen=True):
    namespace: str
    status: str
    outcomes: tuple[str, ...]


def read_trial(view: KatibObject, context: Context) -> Trial:
    return Trial(view.metadata.namespace, view.status.latest(), tuple(filter(view.status.holding, TRIAL_OUTCOMES)))


def count_trial(before: Trial | None, after: Trial | None, context: Context) -> Iterator[Row]:
    if after is None:
        assert before is not None
        yield TRIALS_DELETED, (before.namespace,), 1
        return
    labels = (after.namespace,)
    if before is None:
        yield TRIALS_CREATED, labels, 1
    for outcome in after.outcomes:
        if before is None or outcome not in before.outcomes:
            yield TRIAL_OUTCOMES[outcome], labels, 1


TRIAL = Kind(
    group="kubeflow.org",
    name="Trial",
    plural="trials",
    versions=("v1beta1",),
    fields=stored(
        "spec.{labels, metricsCollector.collector.kind, objective, primaryContainerName, retainRun}",
        "status.{completionTime, conditions, lastReconcileTime, observation, startTime}",
    ),
    view=KatibObject,
    facts=Trial,
    read=read_trial,
    gauges=lambda trial: [(TRIALS, (trial.namespace, trial.status), 1)],
    counts=count_trial,
)

_EXPERIMENT_TOTALS = (EXPERIMENTS_CREATED, EXPERIMENTS_DELETED, EXPERIMENTS_SUCCEEDED, EXPERIMENTS_FAILED)
_TRIAL_TOTALS = (TRIALS_CREATED, TRIALS_DELETED, *TRIAL_OUTCOMES.values())
NAMESPACE = Owner("namespace", ("namespace",), (*_EXPERIMENT_TOTALS, *_TRIAL_TOTALS))

SYSTEM = System(
    name="katib",
    table="experiments_by_status",
    kinds=(EXPERIMENT, TRIAL, namespace_kind(requires=EXPERIMENT, owner=NAMESPACE)),
    metrics=(EXPERIMENTS, *_EXPERIMENT_TOTALS, TRIALS, *_TRIAL_TOTALS),
    owners=(NAMESPACE,),
)
