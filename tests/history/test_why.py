import re
import shlex

import msgspec
import orjson
import pytest

from streams.errors import UserError
from streams.history.why import Story, WhyQuestion, why, wording
from streams.page.access import Grant, Scope
from streams.page.narrowing import narrow
from streams.sequence import records
from streams.systems.kueue import WORKLOAD
from streams.tables.schema import TABLES
from streams.tables.temporary import database
from tests.support import capsule, katib
from tests.support import kueue as k
from tests.support.folding import added, deleted, heartbeat, modified, seen
from tests.support.logfiles import WorkloadWatcher, watch_file
from tests.support.process import ROOT
from tests.support.tables import records_of

H = 3600
GPU = "nvidia.com/gpu"
QUEUES = [added(k.cluster_queue("gpu", {"default": {GPU: "8"}})), added(k.local_queue("main", "gpu"))]


def job(name, gpus=4, owners=None, **options):
    workload = k.workload(f"job-{name}-1a2b3", requests={GPU: str(gpus), "memory": "8Gi"}, **options)
    references = [dict(zip(("kind", "name"), each.split("/"), strict=True)) for each in owners or [f"Job/{name}"]]
    return k.changed(workload, metadata={"ownerReferences": references})


def ask(events, name, namespace=""):
    """By way of JSON, as through a server."""
    with database(records_of(events), changes=True) as db:
        return msgspec.json.decode(msgspec.json.encode(why(db, WhyQuestion(name, namespace))), type=Story)


def text(events, name):
    return "\n".join(wording.lines(ask(events, name)))


@pytest.fixture(scope="module")
def named():
    events = [
        added(job("train")),
        added(job("group", owners=["Pod/driver", "Pod/worker-1"])),
        added(job("shared", owners=["RayJob/shared"], namespace="a")),
        added(job("shared", owners=["RayJob/shared"], namespace="b")),
        added(k.workload("bare")),
        added(job("orphan")),
        modified(k.changed(job("orphan"), metadata={"ownerReferences": None})),
    ]
    with database(records_of(events)) as db:
        yield lambda name, namespace="": why(db, WhyQuestion(name, namespace))


@pytest.mark.parametrize(
    ("name", "workload"),
    [
        *((name, "job-train-1a2b3") for name in ("job/train", "Job/train", "jobs.batch/train", "train")),
        ("wl/job-train-1a2b3", "job-train-1a2b3"),
        ("pod/worker-1", "job-group-1a2b3"),
        ("workloads/bare", "bare"),
        ("job/orphan", "job-orphan-1a2b3"),
    ],
)
def test_a_workload_is_found_by_any_name(named, name, workload):
    assert [each.name for each in named(name).workloads] == [workload]


@pytest.mark.parametrize(
    ("name", "namespace", "message"),
    [
        ("job/trian", "default", "no job/trian in the namespace default; did you mean job/train -n default?"),
        ("rayjob/train", "", "did you mean job/train -n default?"),
        ("job/train", "vision", "did you mean job/train -n default?"),
        ("job/'; --", "", "the log has no job/'; --"),
        ("rayjob/shared", "", "name one with -n: a, b"),
        ("default/job/train", "", "is not KIND/NAME"),
        ("job/\udcff", "", "has a character that no name has"),
    ],
)
def test_a_name_that_leads_to_no_one_job(named, name, namespace, message):
    with pytest.raises(UserError, match=re.escape(message)):
        named(name, namespace)


def test_a_name_that_was_used_again_has_the_newest_stories():
    events = [event for at in range(12) for event in (added(job("daily", at=at), at), deleted(job("daily", at=at)))]
    story = ask(events, "job/daily")
    assert [each.attempts[0].queued_at for each in story.workloads] == [k.timestamp(at) for at in range(2, 12)]
    assert story.notes == ["12 objects have had this name or owner. These are the newest 10."]


def test_long_lists_are_counted_and_cut():
    waiter = job("waiter", 8)
    events = [*QUEUES, added(waiter)]
    for hour in range(1, 31):
        small = k.admit(job(f"small-{hour}", at=hour * H), "gpu", at=hour * H)
        refused = k.with_condition(waiter, "QuotaReserved", False, "Pending", message=f"{hour} more needed")
        done = hour * H + 60 * hour
        events += [added(small, hour * H), modified(refused), modified(k.finish(small, at=done), done)]
    story = ask(events, "job/waiter")
    (attempt,) = story.workloads[0].attempts
    assert (attempt.holders.count, attempt.admitted_before.count, len(attempt.holders.first)) == (30, 30, 20)
    assert [(each.name, each.seconds) for each in attempt.holders.first[:2]] == [
        ("Job/small-30", 1800),
        ("Job/small-29", 1740),
    ]
    lines = wording.lines(story)
    assert len(lines) < 20
    assert sum(line.endswith(", and 25 more.") for line in lines) == 2


def test_workloads_alone_say_what_they_cannot_know():
    holder, waiter = k.admit(job("holder", 8), "gpu"), job("waiter")
    told = text([added(holder), added(waiter), added(job("lost", queue="other")), heartbeat("kueue", H)], "job/waiter")
    assert "held meanwhile by: Job default/holder (8 nvidia.com/gpu for 1h)." in told
    assert "no LocalQueue default/main; its other jobs were admitted to gpu" in told
    assert "cannot say what was free" in told
    assert "Free in" not in told


def test_a_dump_says_that_it_lacks_earlier_runs():
    again = k.admit(k.release(k.preempt(k.admit(job("train"), "gpu"), by="gpu", at=H), at=H), "gpu", at=2 * H)
    told = text([seen(k.changed(again, status={"accumulatedPastExecutionTimeSeconds": H}), 3 * H)], "job/train")
    assert "Attempt 2:" in told
    assert "It had runs that the log does not show, of 1h in all" in told
    assert "A dump shows only the latest state" in told


def test_a_gap_is_marked_in_the_stories_that_it_touches():
    watcher, early, late = WorkloadWatcher(), k.finish(k.admit(job("early"), "gpu"), at=30), job("late")
    events = [*watcher.list([]), watcher.event(records.Added, late, 1), watcher.event(records.Added, early, 30)]
    events += [*watcher.heartbeats(60, 120), *watcher.list([early, k.admit(late, "gpu", at=H)], at=2 * H, gap=True)]
    assert "gap: from 2026-01-01T00:02:00Z to 2026-01-01T02:00:00Z" in text(events, "job/late")
    assert "gap" not in text(events, "job/early")


def test_a_managers_copy_has_no_hours():
    copy = k.changed(k.admit(job("train"), "gpu"), status={"clusterName": "east"})
    (story,) = ask([*QUEUES, added(copy), heartbeat("kueue", H)], "job/train").workloads
    assert story.hours == []
    assert "MultiKueue manager's copy" in story.notes[0]


def test_a_message_cannot_fake_a_line():
    refused = k.with_condition(job("train"), "QuotaReserved", False, "Pending", message="no\nAttempt 9:\x1b[2J")
    assert r"Pending (no\nAttempt 9:\x1b[2J)" in text([added(refused)], "job/train")


def test_a_tenant_is_told_of_amounts_and_of_no_name_or_message():
    def said(obj, condition, status, reason, at):
        return k.with_condition(obj, condition, status, reason, at=at, message="ask the secret team")

    theirs = k.admit(job("secret", 6, namespace="secret"), "gpu")
    ours = k.admit(refused := said(job("train"), "QuotaReserved", False, "Pending", 0), "gpu", at=H)
    events = [*QUEUES, added(theirs), added(refused), modified(k.finish(theirs, at=H), H), modified(ours)]
    with database(records_of([*events, modified(said(ours, "Finished", True, "Failed", 2 * H), 2 * H)])) as db:
        assert "Failed at 2026-01-01T02:00:00Z (ask the secret team)." in str(
            wording.lines(why(db, WhyQuestion("train")))
        )
        for name in TABLES:  # As in a store, where each table is a view.
            db.execute(f"ALTER TABLE {name} RENAME TO stored_{name}; CREATE VIEW {name} AS FROM stored_{name}")
        narrow(db, Scope("", (Grant(WORKLOAD.id, "default", 0),)), amounts=True)
        story = why(db, WhyQuestion("train"))
        with pytest.raises(UserError, match=r"^the log has no job/secrets$"):
            why(db, WhyQuestion("job/secrets"))
    assert "  Quota was held meanwhile by: another team's job (6 nvidia.com/gpu for 1h)." in wording.lines(story)
    assert "secret" not in repr(story)


def exhausted(claim, status, reason, message=""):
    return k.with_condition(k.with_condition(claim, "Ready", True), "Exhausted", status, reason, message=message)


def test_a_claim_that_is_not_granted():
    pool = capsule.pool(hard={"cpu": "4"}, claims={"team-b": [{"cpu": "3"}]})
    claim = capsule.claim("extra", {"cpu": "2"}, assigned="shared")
    refused = exhausted(claim, True, "PoolExhausted", "requested: cpu=2, available: cpu=1")
    events = [added(pool), added(refused), heartbeat("capsule", H)]
    assert text(events, "claim/extra").splitlines() == [
        "ResourcePoolClaim team-a/extra is not granted, as of 2026-01-01T01:00:00Z.",
        "  It asks the pool shared for 2 cpu.",
        "    1h for the pool: PoolExhausted (requested: cpu=2, available: cpu=1)",
        "  Free in ResourcePool shared: 1 of 4 cpu.",
        "  Granted to the namespace team-b: 3 cpu.",
    ]
    unused = k.with_condition(exhausted(claim, False, "NoExhaustions"), "Bound", False, "Unused")
    (story,) = ask([*events, modified(unused, 2 * H), heartbeat("capsule", 3 * H)], "resourcepoolclaim/extra").claims
    assert (story.state, [span.seconds for span in story.reasons]) == ("granted", [2 * H])
    assert story.granted_at == k.timestamp(2 * H)


def test_an_experiment_lists_its_own_trials():
    experiment = katib.experiment("tune", *katib.RUNNING)

    def trial(name, *conditions, owner=experiment["metadata"]["uid"], ended=0):
        owners = [{"kind": "Experiment", "name": "tune", "uid": owner}]
        made = katib.trial(name, *conditions, at=k.timestamp(ended))
        return k.changed(made, metadata={"ownerReferences": owners, "creationTimestamp": k.timestamp(0)})

    events = [added(experiment), added(trial("tune-old", *katib.FAILED, owner="an earlier one"))]
    events += [added(trial(name, *katib.RUNNING)) for name in ("tune-a", "tune-b", "tune-c", "tune-d")]
    events += [
        modified(trial("tune-a", *katib.SUCCEEDED, ended=600), 600),
        deleted(trial("tune-b", *katib.FAILED, ended=900), 1000),
        deleted(trial("tune-c", *katib.RUNNING), 1200),
        heartbeat("katib", H),
    ]
    story = ask(events, "experiment/tune")
    assert [(each.name, each.outcome, each.seconds) for each in story.experiments[0].trials] == [
        ("tune-a", "Succeeded", 600),
        ("tune-b", "Failed", 900),
        ("tune-c", "Deleted", 1200),
        ("tune-d", "Running", H),
    ]
    assert "  Trials: 1 Succeeded, 1 Failed, 1 Deleted, 1 Running." in wording.lines(story)


def test_the_command_reads_a_file_of_workloads_alone(kubefold, tmp_path):
    running = k.admit(job("train"), "gpu", at=H)
    path = watch_file(tmp_path / "w.json", ("ADDED", running), ("DELETED", k.finish(running, at=3 * H)))
    result = kubefold.run("why", "job/train", "-n", "default", path, "--format", "json")
    assert (result.returncode, result.stderr) == (0, "")
    (story,) = orjson.loads(result.stdout)["workloads"]
    assert story["attempts"][0]["waited_seconds"] == H
    assert {"flavor": "default", "resource": GPU, "used": 8, "lost": 0} in story["hours"]


@pytest.mark.parametrize(
    ("command", "output"),
    [
        example
        for page in ("docs/why.md", "README.md")
        for example in re.findall(r"(?ms)^\$ kubefold ([^\n]*)\n(.*?)^```", (ROOT / page).read_text())
    ],
)
def test_the_guides_examples_print_what_it_shows(kubefold, command, output):
    assert kubefold.run(*shlex.split(command), cwd=ROOT).stdout == output


def test_a_job_that_was_just_admitted_has_lost_nothing():
    assert "lost" not in text([added(k.admit(job("train"), "gpu"))], "job/train")


def test_a_name_that_was_used_again_without_uids_has_a_story_for_each_use():
    old, new = (k.changed(k.admit(job("daily", at=at), "gpu", at=at), metadata={"uid": None}) for at in (0, 2 * H))
    story = ask([added(old), deleted(old, H), added(new, 2 * H), heartbeat("kueue", 5 * H)], "job/daily")
    assert [(each.attempts[0].outcome, each.hours[-1].used) for each in story.workloads] == [
        ("deleted", 4),
        ("running", 12),
    ]
