"""Experiments and Trials, shaped as Katib's controller stores them.

experiment("tune", "Created", "-Running", "Succeeded")  # a leading "-" means status "False"
"""

GROUP_VERSION = "kubeflow.org/v1beta1"
RUNNING = ("Created", "Running")
SUCCEEDED = ("Created", "-Running", "Succeeded")
FAILED = ("Created", "-Running", "Failed")

_JOB = {
    "apiVersion": "batch/v1",
    "kind": "Job",
    "spec": {
        "template": {
            "spec": {
                "restartPolicy": "Never",
                "containers": [{"name": "train", "image": "train:1", "args": ["--rate=${trialParameters.rate}"]}],
            }
        }
    },
}
_OBJECTIVE = {"type": "maximize", "objectiveMetricName": "accuracy"}


def experiment(name="tune", *conditions, namespace="ml", uid=None, at="2026-01-01T00:00:00Z", max_trials=3, **spec):
    spec = {
        "objective": {**_OBJECTIVE},
        "algorithm": {"algorithmName": "random"},
        "parallelTrialCount": 3,
        "parameters": [{"name": "rate", "parameterType": "double", "feasibleSpace": {"min": "0.1", "max": "0.9"}}],
        "trialTemplate": {
            "primaryContainerName": "train",
            "trialParameters": [{"name": "rate", "reference": "rate"}],
            "trialSpec": _JOB,
        },
        **({} if max_trials is None else {"maxTrialCount": max_trials}),
        **spec,
    }
    return _object("Experiment", name, namespace, uid, spec, conditions, at)


def trial(name="tune-1", *conditions, namespace="ml", uid=None, at="2026-01-01T00:00:00Z"):
    spec = {"objective": {**_OBJECTIVE}, "parameterAssignments": [{"name": "rate", "value": "0.5"}], "runSpec": _JOB}
    return _object("Trial", name, namespace, uid, spec, conditions, at)


def _object(kind, name, namespace, uid, spec, conditions, at):
    metadata = {"name": name, "namespace": namespace, "uid": uid or f"{kind}-{namespace}-{name}".lower()}
    obj = {"apiVersion": GROUP_VERSION, "kind": kind, "metadata": metadata, "spec": spec}
    if conditions:
        obj["status"] = {
            "conditions": [
                {
                    "type": each.removeprefix("-"),
                    "status": str(not each.startswith("-")),
                    "reason": kind + each.removeprefix("-"),
                    "lastTransitionTime": at,
                }
                for each in conditions
            ]
        }
    return obj
