"""Steady writes to the API server, and the independent recount: what the metrics must be after those writes."""

import random
import threading
import time
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass

import urllib3

from tests.support import katib, kueue
from tests.support.configs import config_text
from tests.support.kubeapi import ApiError

NAMESPACES, QUEUES = ("red", "blue"), ("cpu", "gpu", "spot")
WRITES_PER_SECOND = 40
MAX_WRITES_PER_FAULT = 4000
FAMILIES = (
    "katib_experiment_",
    "katib_experiments_current",
    "kueue_admitted_workloads_total",
    "kueue_admitted_active_workloads",
    "kueue_finished_workloads_total",
    "chaos_",
)
WEIGHTS = ("left", "right")  # Two fields of an Experiment with the same value. Each configuration reads one.


def config_reading(weight):
    """Both have the counter, whose field no built-in metric needs."""
    labels = "labelsFromPath: {namespace: [metadata, namespace]}"
    return config_text(
        f"{{name: chaos_turns_total, {labels}, each: {{type: Transitions, transitions: {{valueFrom: [spec, turn]}}}}}}",
        f"{{name: chaos_weight, {labels}, each: {{type: Sum, sum: {{valueFrom: [spec, {weight}]}}}}}}",
        kind="{group: kubeflow.org, version: v1beta1, kind: Experiment}",
    )


@dataclass
class Job:
    obj: dict
    stage: str = "new"
    queue: str = ""
    turn: int = 1
    weight: int = 1
    settled_stage: str = ""  # as of the last time that the metrics were seen to be right


class Load:
    """It knows only what it wrote: it shares no code with the folds, and never looks at the log."""

    def __init__(self, cluster, seed):
        self._cluster, self._chance = cluster, random.Random(seed)
        self._jobs, self._made = [], 0
        self._lock = threading.Lock()
        self._expected = Counter()
        self.writes = 0
        # While a fault makes the API server forget changes, make none that a later one would hide.
        self.history_is_kept = True

    def expected(self):
        """As {(family, labels): value}. Gauges at 0 are left out."""
        with self._lock:
            return +self._expected

    def settled(self):
        for job in self._jobs:
            job.settled_stage = job.stage

    @contextmanager
    def running(self):
        stop, failures = threading.Event(), []

        def run():
            try:
                for _ in range(MAX_WRITES_PER_FAULT):
                    if stop.wait(1 / WRITES_PER_SECOND):
                        return
                    self._step()
            except Exception as error:
                failures.append(error)

        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()
        assert not failures, f"the load failed: {failures[0]!r}"

    def _step(self):
        job = self._chance.choice(self._jobs) if self._jobs else None
        if job is None or self._chance.random() < (0.3 if len(self._jobs) < 150 else 0.02):
            self._create()
        elif job.stage in ("Succeeded", "Failed", "finished"):
            if self.history_is_kept or job.settled_stage == job.stage:
                self._delete(job)
            else:
                self._create()
        elif job.obj["kind"] == "Experiment" and self.history_is_kept and self._chance.random() < 0.4:
            self._edit_experiment(job)
        elif job.obj["kind"] == "Experiment":
            self._advance_experiment(job)
        else:
            self._advance_workload(job)

    def _create(self):
        self._made += 1
        name, namespace = f"job-{self._made}", self._chance.choice(NAMESPACES)
        if self._chance.random() < 0.5:
            job = Job(katib.experiment(name, namespace=namespace, turn=1, **dict.fromkeys(WEIGHTS, 1)), "Unknown")
            effects = {_katib("created", namespace): 1, _current(job): 1, _turns(job): 1, _weight(job): 1}
        else:
            job, effects = Job(kueue.workload(name, namespace=namespace)), {}
        fresh = kueue.changed(job.obj, metadata={"uid": None, "creationTimestamp": None})
        self._write(lambda: self._cluster.create(fresh), effects, done_already=409)
        self._jobs.append(job)

    def _edit_experiment(self, job):
        turns, weight = self._chance.randint(0, 1), self._chance.randint(1, 9)
        effects = {_turns(job): turns, _weight(job): weight - job.weight}
        job.turn, job.weight = job.turn + turns, weight
        spec = {"turn": job.turn, **dict.fromkeys(WEIGHTS, weight)}
        self._write(lambda: self._cluster.patch(job.obj, {"spec": spec}), effects)

    def _advance_experiment(self, job):
        was = _current(job)
        job.stage = "Running" if job.stage == "Unknown" else self._chance.choice(["Succeeded", "Failed"])
        effects = {was: -1, _current(job): 1}
        if job.stage != "Running":
            effects[_katib(job.stage.lower(), job.obj["metadata"]["namespace"])] = 1
        conditions = katib.RUNNING if job.stage == "Running" else ("Created", "-Running", job.stage)
        status = katib.experiment("", *conditions)["status"]
        self._write(lambda: self._cluster.patch_status(job.obj, status), effects)

    def _advance_workload(self, job):
        at = self.writes
        if job.stage == "new":
            job.queue = self._chance.choice(QUEUES)
            job.obj, job.stage = kueue.admit(job.obj, job.queue, at=at), "admitted"
            effects = {("kueue_admitted_workloads_total", job.queue): 1, _active(job): 1}
        elif self.history_is_kept and self._chance.random() < 0.3:
            job.obj, job.stage = kueue.release(kueue.evict(job.obj, at=at), at=at), "new"
            effects = {_active(job): -1}
        else:
            job.obj, job.stage = kueue.finish(job.obj, at=at), "finished"
            effects = {("kueue_finished_workloads_total", job.queue): 1, _active(job): -1}
        self._write(lambda: self._cluster.patch_status(job.obj, {"admission": None} | job.obj["status"]), effects)

    def _delete(self, job):
        effects = {}
        if job.obj["kind"] == "Experiment":
            effects = {_katib("deleted", job.obj["metadata"]["namespace"]): 1, _current(job): -1}
            effects[_weight(job)] = -job.weight
        self._write(lambda: self._cluster.delete(job.obj), effects, done_already=404)
        self._jobs.remove(job)

    def _write(self, request, effects, done_already=None):
        """Counted before it is sent, so that the recount is never behind; and sent until it has happened."""
        with self._lock:
            self._expected.update(effects)
        self.writes += 1
        for attempt in range(600):
            try:
                request()
                return
            except ApiError as error:
                if attempt and error.status == done_already:
                    return
            except (OSError, urllib3.exceptions.HTTPError):
                pass
            time.sleep(0.1)
        raise TimeoutError("the API server took no write for a minute")


def _katib(what, namespace):
    return f"katib_experiment_{what}_total", namespace


def _current(job):
    return "katib_experiments_current", job.obj["metadata"]["namespace"], job.stage


def _turns(job):
    return "chaos_turns_total", job.obj["metadata"]["namespace"]


def _weight(job):
    return "chaos_weight", job.obj["metadata"]["namespace"]


def _active(job):
    return "kueue_admitted_active_workloads", job.queue
