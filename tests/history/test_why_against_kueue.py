"""Stories, held against what was done to a real Kueue v0.19.2 and its batch Jobs.

The recording has Kueue's objects as watch events, what was done to them ("did"), and Kueue's /metrics at the end.
No Job controller ran: "start", "stop", "complete" and "fail" are writes of a Job's status. `vision` and `speech` share
8 GPUs in a cohort, `lab` has an admission check, and `flex` admits concurrently. Pods had 8 s to get ready.
"""

import gzip
from datetime import datetime
from types import SimpleNamespace

import orjson
import pytest

from streams.exposition.parse import parse
from streams.history.why import WhyQuestion, why
from streams.rules import Rules
from streams.systems.sampled.presets import PRESETS
from streams.tables.temporary import database
from tests.support.folding import START, added, deleted, fold, modified, series, to_records
from tests.support.process import ROOT

GPU = "nvidia.com/gpu"
RECORDING = ROOT / "tests/data/kueue/stories-v0.19.2.jsonl.gz"


@pytest.fixture(scope="module")
def run():
    *lines, last = map(orjson.loads, gzip.decompress(RECORDING.read_bytes()).splitlines())
    make = {"ADDED": added, "MODIFIED": modified, "DELETED": deleted}
    events = [make[each["type"]](each["object"], (each["at"] - START) / 1000) for each in lines if "type" in each]
    with database(to_records(events, Rules())) as db:

        def story(name):
            namespace, name = name.split("/")
            (found,) = why(db, WhyQuestion(f"job/{name}", namespace)).workloads
            assert found.notes == []
            return found

        def times(deed):
            return [each["at"] / 1000 for each in lines if each.get("did") == deed]

        yield SimpleNamespace(story=story, times=times, events=events, scrape=last["scrape"])


def near(moment, time):
    """Kueue takes a moment to react, and cuts its times to whole seconds."""
    return abs(datetime.fromisoformat(moment).timestamp() - time) < 1.5


def names(jobs):
    return [f"{job.namespace}/{job.name.removeprefix('Job/')}" for job in jobs.first]


def waits(attempt):
    return list(dict.fromkeys((span.waits_for, span.reason) for span in attempt.reasons if span.seconds > 1))


def test_a_borrower_is_preempted_by_the_quotas_owner_and_then_overtaken(run):
    first, second = run.story("speech/asr").attempts
    assert (first.waited_seconds, first.resources) == (0, {GPU: 6})
    assert (first.outcome, first.reason) == ("preempted", "InCohortReclamation")
    assert (first.preempted_by.namespace, first.preempted_by.name) == ("vision", "Job/train")
    assert near(first.ended_at, *run.times("stop speech/asr"))
    assert sorted(names(second.holders)) == ["speech/tts", "vision/train", "vision/urgent"]
    assert names(second.admitted_before) == ["speech/tts", "vision/urgent", "vision/train"]
    assert near(second.admitted_at, *run.times("fail speech/tts"))
    assert second.outcome == "running"


def test_a_job_waits_for_its_victim_and_is_preempted_in_turn(run):
    story = run.story("vision/train")
    first, second = story.attempts
    assert near(first.queued_at, *run.times("submit vision/train"))
    assert "Pending the preemption of 1 workload" in first.reasons[-1].message
    assert [(job.name, job.amount) for job in first.holders.first] == [("Job/asr", 6)]
    assert (first.preempted_by.name, first.preempted_by.priority, first.reason) == ("Job/urgent", 100, "InClusterQueue")
    assert second.outcome == "succeeded"
    (started, restarted), (stopped,), (completed,) = (
        run.times(f"{deed} vision/train") for deed in ("start", "stop", "complete")
    )
    (hours,) = story.hours
    assert hours.lost * 3600 / 4 == pytest.approx(stopped - started, abs=1.5)
    assert (hours.used - hours.lost) * 3600 / 4 == pytest.approx(completed - restarted, abs=1.5)


def test_a_failed_run_is_lost(run):
    (attempt,) = run.story("speech/tts").attempts
    assert attempt.outcome == "failed"
    assert attempt.hours[0].lost == attempt.hours[0].used > 0


def test_a_job_that_never_fitted_is_found_after_its_deletion(run):
    (attempt,) = run.story("vision/big").attempts
    assert (attempt.outcome, attempt.admitted_at, attempt.hours) == ("deleted", None, [])
    assert near(attempt.ended_at, *run.times("delete vision/big"))
    assert sum(span.seconds for span in attempt.reasons) == attempt.waited_seconds
    assert attempt.admitted_before.count == 4


def test_a_check_asks_for_a_retry(run):
    first, second = run.story("lab/probe").attempts
    assert (first.outcome, first.reason, first.admitted_at) == ("evicted", "AdmissionCheck", None)
    assert near(first.ended_at, *run.times("Retry lab/probe"))
    assert waits(first) == waits(second) == [("check", "capacity")]
    assert near(second.admitted_at, *run.times("Ready lab/probe"))


def test_pods_that_never_get_ready_lead_to_a_backoff(run):
    first, second = run.story("lab/slow").attempts
    assert (first.reason, first.ran_seconds) == ("PodsReadyTimeout", 8)
    assert waits(second) == [("backoff", "PodsReadyTimeout"), ("check", "capacity")]
    assert second.reasons[0].seconds == 4


def test_a_held_queue_and_then_a_rejection(run):
    (attempt,) = run.story("lab/held").attempts
    assert waits(attempt) == [("quota", "Inadmissible"), ("check", "capacity")]
    assert "ClusterQueue lab is inactive" in [span.message for span in attempt.reasons]
    assert near(attempt.reserved_at, *run.times("resume lab"))
    assert near(attempt.ended_at, *run.times("Rejected lab/held"))
    assert attempt.reason == "DeactivatedDueToAdmissionCheck"
    assert "no such machine type" in attempt.message


def test_a_concurrent_admission_moves_to_the_better_flavor(run):
    first, second = run.story("flex/second").attempts
    assert [(each.outcome, each.hours[0].flavor) for each in (first, second)] == [
        ("evicted", "spot"),
        ("succeeded", "reserved"),
    ]


def test_a_job_that_still_waits(run):
    (attempt,) = run.story("speech/late").attempts
    assert names(attempt.ahead) == ["speech/next", "speech/batch"]
    assert [(room.name, room.quota, room.free) for room in attempt.room] == [("speech", 4, -2), ("org", 8, 2)]


def test_the_counters_are_kueues_own(run):
    theirs = series(run.scrape.replace('"standalone"', '"leader"'))
    ours = fold(*run.events, only="kueue_")
    (migration,) = (name for name in ours if "FlavorMigration" in name and name.startswith("kueue_evicted_workloads_t"))
    assert (theirs.pop(migration), ours.pop(migration)) == (11, 1)  # Kueue evicted the one run eleven times.
    for family in "admitted", "quota_reserved", "evicted", "preempted":
        names = {name for name in theirs | ours if name.startswith(f"kueue_{family}_workloads_total")}
        assert {name: ours.get(name) for name in names} == {name: theirs.get(name) for name in names} != {}


def test_the_preset_samples_all_of_kueues_families_that_are_not_folded(run):
    folded = {metric.name for metric in Rules(local_queues=True).systems["kueue"].metrics}
    served = {name: family.type for name, family in parse(run.scrape.encode()).families.items() if name not in folded}
    assert served
    assert served.items() <= {metric.name: metric.type for metric in PRESETS["kueue"]}.items()
