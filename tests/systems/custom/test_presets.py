"""Each preset, on objects that go through their lives as upstream's controller writes them."""

import copy
import json
import re

import pytest

from streams.config.checking import check_config
from streams.config.loading import load_config
from streams.config.presets import preset_files, preset_names
from streams.rules import Rules
from tests.support.folding import added, fold, modified
from tests.support.pods import timestamp as at
from tests.support.process import ROOT

GPU = "nvidia.com/gpu"
CONTAINER = {
    "name": "main",
    "image": "registry/SECRET",
    "args": ["SECRET"],
    "env": [{"name": "TOKEN", "value": "SECRET"}],
    "resources": {"limits": {GPU: "8"}},
}
TEMPLATE = {"metadata": {"annotations": {"token": "SECRET"}}, "spec": {"containers": [CONTAINER]}}


def life(api_version, kind, spec, *statuses, name="a"):
    """Created at 0 s, with the next status every 10 s."""
    metadata = {"name": name, "uid": kind + name, "creationTimestamp": at(0)}
    metadata |= {} if kind in ("Queue", "ResourceSlice") else {"namespace": "ml"}
    obj = {"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec}
    return [added(obj, at=0), *(modified(obj | {"status": each}, at=10 * n) for n, each in enumerate(statuses, 1))]


def condition(type, seconds, status="True", reason="Because"):
    return {
        "conditions": [
            {"type": type, "status": status, "reason": reason, "message": "", "lastTransitionTime": at(seconds)}
        ]
    }


def jobs_status(active):
    return [{"name": "workers", "active": active, "ready": 0, "succeeded": 0, "failed": 0, "suspended": 0}]


def volcano_state(phase, seconds):
    return {"state": {"phase": phase, "lastTransitionTime": at(seconds)}}


RAY = {
    "headGroupSpec": {
        "rayStartParams": {"redis-password": "SECRET"},
        "template": {
            "spec": {"containers": [CONTAINER | {"resources": {"requests": {"cpu": "500m"}, "limits": {"cpu": 2}}}]}
        },
    },
    "workerGroupSpecs": [
        {"groupName": "big", "replicas": 4, "minReplicas": 0, "maxReplicas": 9, "numOfHosts": 1, "template": TEMPLATE},
        {
            "groupName": "capped",
            "replicas": 5,
            "minReplicas": 0,
            "maxReplicas": 1,
            "numOfHosts": 2,
            "template": TEMPLATE,
        },
        {"groupName": "off", "replicas": 3, "minReplicas": 0, "maxReplicas": 9, "suspend": True, "template": TEMPLATE},
    ],
}
NODES = {
    "nodes": {
        "a": {"id": "a", "name": "a", "type": "Pod", "inputs": {"parameters": [{"name": "a", "value": "SECRET"}]}}
    }
}
DEVICE = {"request": "gpu", "driver": "gpu.example.com", "pool": "n"}
ALLOCATED = {
    "allocation": {
        "devices": {
            "results": [
                DEVICE | {"device": "0"},
                DEVICE | {"device": "1"},
                DEVICE | {"device": "2", "adminAccess": True},
            ],
            "config": [{"source": "FromClaim", "opaque": {"driver": "gpu.example.com", "parameters": {"a": "SECRET"}}}],
        }
    }
}
KILLED = {"terminated": {"reason": "OOMKilled", "containerID": "c1", "exitCode": 137, "message": "SECRET"}}
POD = {
    "nodeName": "n",
    "containers": [CONTAINER],
    "initContainers": [
        {"name": "proxy", "restartPolicy": "Always", "resources": {"requests": {"cpu": "1"}}},
        {"name": "setup", "resources": {"requests": {"cpu": "2"}}},
    ],
}
STARTED = {"phase": "Running", "startTime": at(2)}

LIVES = {
    "argo-workflows": life(
        "argoproj.io/v1alpha1",
        "Workflow",
        {"arguments": {"parameters": [{"name": "token", "value": "SECRET"}]}},
        {"phase": "Running", "startedAt": at(5), "finishedAt": None, "resourcesDuration": {"cpu": 3}} | NODES,
        {"phase": "Failed", "startedAt": at(5), "finishedAt": at(20), "resourcesDuration": {"cpu": 30}} | NODES,
    ),
    "kuberay": [
        *life("ray.io/v1", "RayCluster", RAY | {"suspend": True}, name="paused"),
        *life("ray.io/v1", "RayService", {"serveConfigV2": "SECRET"}, condition("Ready", 10)),
        *life(
            "ray.io/v1",
            "RayCluster",
            RAY,
            {"state": "ready", "stateTransitionTimes": {"ready": at(9)}},
            {"state": "ready"},
        ),
        *life(
            "ray.io/v1",
            "RayJob",
            {"entrypoint": "SECRET", "runtimeEnvYAML": "SECRET"},
            {"jobDeploymentStatus": "Running", "startTime": at(1)},
            {"jobDeploymentStatus": "Complete", "jobStatus": "SUCCEEDED", "startTime": at(1), "endTime": at(19)},
        ),
    ],
    "volcano": [
        *life("scheduling.volcano.sh/v1beta1", "PodGroup", {"queue": "q"}, {"phase": "Inqueue"}),
        *life(
            "scheduling.volcano.sh/v1beta1",
            "Queue",
            {"capability": {GPU: "16"}, "deserved": {GPU: "4"}},
            {"state": "Open", "allocated": {GPU: "8"}},
            name="q",
        ),
        *life(
            "batch.volcano.sh/v1alpha1",
            "Job",
            {"queue": "q", "tasks": [{"name": "a", "replicas": 1, "template": TEMPLATE}]},
            volcano_state("Running", 7),
            volcano_state("Running", 20),
            volcano_state("Completed", 29),
        ),
    ],
    "jobset": life(
        "jobset.x-k8s.io/v1alpha2",
        "JobSet",
        {
            "replicatedJobs": [
                {
                    "name": "workers",
                    "replicas": 2,
                    "template": {"spec": {"parallelism": 4, "completions": 3, "template": TEMPLATE}},
                }
            ]
        },
        {"restarts": 0, "replicatedJobsStatus": jobs_status(2)},
        {"restarts": 1, "replicatedJobsStatus": jobs_status(1)},
        {"restarts": 1, "replicatedJobsStatus": jobs_status(1), "terminalState": "Failed"} | condition("Failed", 29),
    ),
    "kubeflow-trainer": [
        *life("trainer.kubeflow.org/v1alpha1", "TrainJob", {"runtimeRef": {"name": "torch"}}, name="bare"),
        *life(
            "trainer.kubeflow.org/v1alpha1",
            "TrainJob",
            {
                "runtimeRef": {"name": "torch"},
                "trainer": {"numNodes": 2, "resourcesPerNode": CONTAINER["resources"], "args": ["SECRET"]},
            },
            condition("Suspended", 10, "False"),
            condition("Complete", 19),
        ),
    ],
    "dra": [
        *life(
            "resource.k8s.io/v1",
            "ResourceSlice",
            {"driver": "gpu.example.com", "devices": [{"name": "0"}, {"name": "1"}]},
        ),
        *life("resource.k8s.io/v1", "ResourceClaim", {}, ALLOCATED, ALLOCATED, {}),
        *life(
            "resource.k8s.io/v1", "ResourceClaim", {}, {}, {}, ALLOCATED | {"reservedFor": [{"name": "a"}]}, name="b"
        ),
    ],
    "jobs": life(
        "batch/v1",
        "Job",
        {"template": TEMPLATE},
        {"startTime": at(3), "active": 2},
        {"startTime": at(3)} | condition("Failed", 19, reason="BackoffLimitExceeded"),
    ),
    "pods": life(
        "v1",
        "Pod",
        POD,
        STARTED | condition("Ready", 8) | {"containerStatuses": [{"name": "main", "state": KILLED}]},
        STARTED | condition("Ready", 18) | {"containerStatuses": [{"name": "main", "state": {}, "lastState": KILLED}]},
        STARTED | {"phase": "Failed", "reason": "Evicted"},
    ),
}

# A series is written as its name and its labels' values, without the namespace. A histogram has one observation.
EXPECTED = {
    "argo-workflows": {
        "argo_workflows Failed": 1,
        "argo_workflows_finished_total Failed": 1,
        "argo_workflow_duration_seconds_sum Failed": 15,
        "argo_workflow_resource_seconds_sum cpu": 30,
    },
    "kuberay": {
        "ray_clusters ready": 1,
        "ray_clusters suspended": 1,
        "ray_cluster_provisioning_seconds_sum": 9,
        "ray_cluster_requests cpu head": 0.5,
        f"ray_cluster_requests {GPU} worker": 48,
        "ray_cluster_request_seconds_total cpu head": 10,
        f"ray_cluster_request_seconds_total {GPU} worker": 960,
        "ray_jobs Complete": 1,
        "ray_jobs_finished_total SUCCEEDED Complete": 1,
        "ray_job_duration_seconds_sum Complete": 18,
        "ray_services True": 1,
    },
    "volcano": {
        "volcano_jobs Completed q": 1,
        "volcano_jobs_finished_total q Completed": 1,
        "volcano_job_wait_seconds_sum q": 7,
        "volcano_job_duration_seconds_sum q Completed": 29,
        "volcano_pod_groups Inqueue q": 1,
        "volcano_queues q Open": 1,
        f"volcano_queue_allocated q {GPU}": 8,
        f"volcano_queue_allocated_seconds_total q {GPU}": 160,
        f"volcano_queue_capability q {GPU}": 16,
        f"volcano_queue_deserved q {GPU}": 4,
    },
    "jobset": {
        "jobsets Failed": 1,
        "jobsets_finished_total Failed": 1,
        "jobset_restarts_total": 1,
        "jobset_duration_seconds_sum Failed": 29,
        f"jobset_request_seconds_total {GPU}": (2 + 1) * 3 * 8 * 10,
    },
    "kubeflow-trainer": {
        "trainjobs torch Active": 1,
        "trainjobs torch Complete": 1,
        "trainjobs_finished_total Complete torch": 1,
        "trainjob_duration_seconds_sum Complete torch": 19,
        f"trainjob_request_seconds_total {GPU} torch": 320,
    },
    "dra": {
        "dra_claims pending": 1,
        "dra_claims reserved": 1,
        "dra_claim_allocations_total": 2,
        "dra_claim_wait_seconds_sum": 10 + 30,
        "dra_claim_held_seconds_sum": 20,
        "dra_allocated_devices gpu.example.com": 2,
        "dra_allocated_device_seconds_total gpu.example.com": 40,
        "dra_devices gpu.example.com": 2,
    },
    "jobs": {
        "jobs Failed": 1,
        "jobs_finished_total BackoffLimitExceeded Failed": 1,
        "job_duration_seconds_sum Failed": 16,
        f"job_request_seconds_total {GPU}": 160,
    },
    "pods": {
        "pods Failed": 1,
        "pods_finished_total Evicted Failed": 1,
        "pod_oom_kills_total": 1,
        "pod_startup_seconds_sum": 8,
        "pod_duration_seconds_sum Failed": 28,
        "pod_request_seconds_total cpu": 90,
        f"pod_request_seconds_total {GPU}": 240,
    },
}


def rules_with(*names):
    return Rules(config=load_config(preset_files(names)))


@pytest.mark.parametrize("name", preset_names())
def test_a_preset_gives_its_series_and_stores_no_secret(name):
    rules, events = rules_with(name), sorted(LIVES[name], key=lambda event: event[2])
    found = {
        " ".join(
            [series.partition("{")[0].removeprefix("kubefold_"), *re.findall(r'(?<!namespace)="(.*?)"', series)]
        ): value
        for series, value in fold(*events, rules=rules).items()
        if not re.search("_(bucket|count){", series)
    }
    assert found == EXPECTED[name]
    for event in events:
        obj = copy.deepcopy(event[1])
        kind = rules.systems["custom"].match(*obj["apiVersion"].rpartition("/")[::2], obj["kind"])
        assert "SECRET" not in json.dumps(kind.store(obj))


def test_the_presets_go_together_and_the_manual_names_their_metrics():
    config, findings = check_config(preset_files(preset_names()))
    assert findings == []
    table = "".join(re.findall(r"(?m)^\| `.*?\|.*?\|(.*)", (ROOT / "docs/presets.md").read_text()))
    assert {f"kubefold_{name}" for name in re.findall(r"`(\w+)`", table)} == set(config.helps)


def test_pods_need_no_field_that_the_scheduler_does_not_store():
    assert rules_with("pods").systems["scheduler"].kind("Pod").fields == Rules().systems["scheduler"].kind("Pod").fields


def test_a_printed_preset_is_an_ordinary_configuration(kubefold, tmp_path):
    (copied := tmp_path / "jobs.yaml").write_text(kubefold.run("config", "preset", "jobs").stdout)
    (objects := tmp_path / "job.json").write_text(json.dumps(LIVES["jobs"][1][1]))
    text = kubefold.run("replay", objects, "--preset", "jobs").stdout
    assert f'kubefold_job_requests{{namespace="ml",resource="{GPU}"}} 16\n' in text
    assert kubefold.run("replay", objects, "--config", copied).stdout == text
    unknown = kubefold.run("replay", objects, "--preset", "ray")
    assert (unknown.returncode, "no preset 'ray': choose from argo-workflows" in unknown.stderr) == (2, True)
