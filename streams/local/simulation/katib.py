"""Katib: Experiments that run their Trials a few at a time, end, and are deleted with them."""

from dataclasses import dataclass

from streams.local.simulation.engine import Object, Process, Simulation
from streams.local.simulation.parts import TEAMS, nth, owned_by, pod_spec

API = "kubeflow.org/v1beta1"
_PARALLEL = 3
_MAX_FAILED = 3
_OBJECTIVE = {"type": "maximize", "goal": 0.99, "objectiveMetricName": "accuracy", "additionalMetricNames": ["loss"]}
_JOB = {"apiVersion": "batch/v1", "kind": "Job", "spec": {"template": {"spec": pod_spec("train", 4, 1)}}}
_RUNNING = {
    "primaryContainerName": "train",
    "successCondition": 'status.conditions.#(type=="Complete")#|#(status=="True")#',
    "failureCondition": 'status.conditions.#(type=="Failed")#|#(status=="True")#',
}


@dataclass(frozen=True)
class Katib:
    """Exactly `experiments` are alive, with some six Trials each on average."""

    experiments: int = 6
    namespaces: int = 4

    def start(self, simulation: Simulation) -> None:
        for slot in range(self.experiments):
            simulation.spawn(_experiments(simulation, f"{nth(TEAMS, slot % self.namespaces)}-dev"))


def _experiments(simulation: Simulation, namespace: str) -> Process:
    while True:
        budget = simulation.random.choice((6, 9, 12))
        experiment = _create_experiment(simulation, namespace, budget)
        yield simulation.about(0.5)
        _enter(simulation, experiment, "Created", startTime=simulation.timestamp)
        yield simulation.about(40)
        failure_rate = simulation.random.choice((0.05, 0.05, 0.1, 0.5))
        trials: list[Object] = []
        outcomes: list[str] = []
        while len(trials) < budget and outcomes.count("Failed") < _MAX_FAILED:
            for _ in range(_PARALLEL):
                trials.append(_create_trial(simulation, experiment))
                simulation.spawn(_trial(simulation, trials[-1], failure_rate, outcomes))
            if len(trials) == _PARALLEL:
                _enter(simulation, experiment, "Running", trials=len(trials))
            while len(outcomes) < len(trials):
                yield 15 * simulation.slowness
            counts = {f"trials{outcome}": outcomes.count(outcome) or None for outcome in ("Succeeded", "Failed")}
            simulation.update_status(experiment, trials=len(trials), **counts)
        outcome = "Failed" if outcomes.count("Failed") >= _MAX_FAILED else "Succeeded"
        _enter(simulation, experiment, outcome, completionTime=simulation.timestamp)
        yield simulation.work(420)
        for each in experiment, *trials:
            simulation.delete(each)


def _trial(simulation: Simulation, trial: Object, failure_rate: float, outcomes: list[str]) -> Process:
    yield simulation.about(0.5)
    _enter(simulation, trial, "Created", startTime=simulation.timestamp)
    yield simulation.about(8)
    _enter(simulation, trial, "Running")
    yield simulation.work(180)
    outcome = simulation.random.choices(
        ("Failed", "MetricsUnavailable", "EarlyStopped", "Succeeded"), (failure_rate, 0.04, 0.08, 0.88 - failure_rate)
    )[0]
    accuracy = f"{simulation.random.uniform(0.7, 0.98):.4f}"
    metrics = [{"name": "accuracy", "latest": accuracy, "max": accuracy, "min": "0.1034"}]
    observation = {"metrics": metrics} if outcome == "Succeeded" else None
    _enter(simulation, trial, outcome, completionTime=simulation.timestamp, observation=observation)
    outcomes.append(outcome)


def _enter(simulation: Simulation, obj: Object, state: str, **status: object) -> None:
    """The latest condition comes last. Early stopping, done by another service, leaves Running true."""
    kind = obj["kind"]
    if state not in ("Created", "Running", "EarlyStopped"):
        simulation.set_condition(obj, "Running", False, f"{kind}Running", f"{kind} is running")
    simulation.set_condition(obj, state, True, f"{kind}{state}", f"{kind} is in the state {state}")
    simulation.update_status(obj, **status)


def _create_experiment(simulation: Simulation, namespace: str, budget: int) -> Object:
    algorithm = simulation.random.choice(("random", "tpe", "bayesianoptimization"))
    metadata = {
        "name": simulation.name("tune"),
        "namespace": namespace,
        "labels": {"algorithm": algorithm},
        "annotations": {"example.com/submitted-by": "notebooks"},
        "finalizers": ["update-prometheus-metrics"],
    }
    spec = {
        "algorithm": {"algorithmName": algorithm},
        "objective": _OBJECTIVE,
        "maxTrialCount": budget,
        "maxFailedTrialCount": _MAX_FAILED,
        "parallelTrialCount": _PARALLEL,
        "resumePolicy": "Never",
        "parameters": [{"name": "lr", "parameterType": "double", "feasibleSpace": {"min": "0.001", "max": "0.1"}}],
        "trialTemplate": _RUNNING | {"trialParameters": [{"name": "rate", "reference": "lr"}], "trialSpec": _JOB},
    }
    return simulation.create(API, "Experiment", metadata, spec=spec)


def _create_trial(simulation: Simulation, experiment: Object) -> Object:
    owner = experiment["metadata"]
    metadata = {
        "name": simulation.name(owner["name"]),
        "namespace": owner["namespace"],
        "labels": {"katib.kubeflow.org/experiment": owner["name"]},
        "finalizers": ["clean-metrics-in-db"],
        "ownerReferences": owned_by(API, "Experiment", owner["name"], owner["uid"]),
    }
    assignments = [{"name": "lr", "value": f"{simulation.random.uniform(0.001, 0.1):.6f}"}]
    spec = _RUNNING | {"objective": _OBJECTIVE, "parameterAssignments": assignments, "runSpec": _JOB}
    return simulation.create(API, "Trial", metadata, spec=spec)
