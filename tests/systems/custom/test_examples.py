"""The files in examples/, and those in docs/custom-metrics.md."""

import re
import shlex

from streams.config.checking import check_config
from tests.support.configs import example_rules
from tests.support.folding import added, deleted, fold, modified
from tests.support.pods import pod, timestamp
from tests.support.process import ROOT

PAGE = ROOT / "docs/custom-metrics.md"


def owned(obj, kind, name):
    obj["metadata"]["ownerReferences"] = [{"kind": kind, "name": name, "controller": True}]
    return obj


def test_each_oom_kill_counts_once_wherever_the_kubelet_shows_it():
    def ended(container, reason="OOMKilled"):
        return {"terminated": {"containerID": f"containerd://{container}", "reason": reason}}

    def version(state, last_state=None, init_state=None):
        obj = owned(pod(), "StatefulSet", "db")
        obj["status"]["containerStatuses"] = [{"name": "main", "state": state, "lastState": last_state or {}}]
        obj["status"]["initContainerStatuses"] = [{"name": "setup", "state": init_state or {}}]
        return obj

    running = {"running": {}}
    events = [
        added(version({"waiting": {}}, init_state=ended("init"))),
        modified(version(ended(1))),
        modified(version(running, ended(1))),
        modified(version(running, ended(2))),  # It was restarted before the kubelet reported the kill.
        modified(version(ended(3, "Error"), ended(2))),
        modified(version(ended(4), ended(4))),
        deleted(version(ended(4), ended(4))),
    ]
    assert fold(*events, only="pod_", rules=example_rules("oom-kills.yaml")) == {
        'pod_oom_kills_total{namespace="default",owner_kind="StatefulSet",owner_name="db"}': 4
    }


def test_jobs_are_counted_and_timed_after_they_are_gone():
    def job(name, *conditions, **status):
        status["conditions"] = [{"type": t, "status": "True", "lastTransitionTime": timestamp(50)} for t in conditions]
        metadata = {"name": name, "namespace": "ci"}
        return {
            "apiVersion": "batch/v1",
            "kind": "Job",
            "metadata": metadata,
            "status": {"startTime": timestamp(10), **status},
        }

    good = owned(job("good", "SuccessCriteriaMet", "Complete", completionTime=timestamp(30)), "CronJob", "nightly")
    bad = job("bad", "FailureTarget", "Failed")
    events = added(job("good")), added(job("bad")), modified(good), modified(bad), deleted(good), deleted(bad)
    found = fold(*events, rules=example_rules("jobs.yaml"))
    complete, failed = '{cronjob="nightly",namespace="ci",result="Complete"}', '{namespace="ci",result="Failed"}'
    assert {name: value for name, value in found.items() if "_bucket" not in name} == {
        f"job_finished_total{complete}": 1,
        f"job_finished_total{failed}": 1,
        f"job_duration_seconds_count{complete}": 1,
        f"job_duration_seconds_sum{complete}": 20,
        f"job_duration_seconds_count{failed}": 1,
        f"job_duration_seconds_sum{failed}": 40,
    }


def test_pods_are_added_up_by_phase_and_node():
    events = [added(pod(name, node="n1", phase="Running", cpu="250m")) for name in "abc"]
    events += [added(pod("d")), modified(pod("c", node="n1", phase="Succeeded"), at=60)]
    assert fold(*events, only="pod_", rules=example_rules("pods.yaml")) == {
        'pod_phases{node="n1",phase="Running"}': 2,
        'pod_phases{node="n1",phase="Succeeded"}': 1,
        'pod_phases{phase="Pending"}': 1,
        'pod_requested_cpu_cores{node="n1"}': 0.5,
        'pod_requested_cpu_core_seconds_total{namespace="default"}': 45,
    }


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGE.read_text(), re.MULTILINE | re.DOTALL)


def test_the_commands_in_the_manual_print_what_it_shows(kubefold, tmp_path):
    for text in blocks("yaml"):
        if named := re.match(r"# (\S+\.yaml)\n", text):
            (tmp_path / named[1]).write_text(text)
    assert len(blocks("console")) >= 3
    for session in blocks("console"):
        command, _, shown = session.partition("\n")
        assert kubefold.run(*shlex.split(command)[2:], cwd=tmp_path).stdout == shown


def test_the_metrics_in_the_manual_have_no_mistake():
    fragments = [text for text in blocks("yaml") if text.startswith("- name:")]
    assert fragments
    for text in fragments:
        head = "spec:\n resources:\n - groupVersionKind: {group: a.io, version: v1, kind: A}\n   metrics:\n"
        config, findings = check_config({"f": (head + re.sub(r"(?m)^", "   ", text)).encode()})
        assert (findings, len(config.helps)) == ([], text.count("- name:"))
