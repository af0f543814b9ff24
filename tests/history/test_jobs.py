import pytest

from streams.errors import UserError
from streams.history.jobs import JobsQuestion, jobs
from streams.history.waits import WaitsQuestion, waits
from tests.support.folding import added, deleted, heartbeat, modified, seen
from tests.support.kueue import admit, changed, evict, finish, preempt, release, reserve, timestamp, workload
from tests.support.logfiles import WorkloadWatcher
from tests.support.tables import ask, tables

EARLY = changed(workload("early", namespace="x"), metadata={"labels": {"team": "one"}})
LATE = changed(workload("late", namespace="y", queue="slow", at=30), metadata={"labels": {"team": "two"}})
STARVED = workload("starved", namespace="y", at=40)


@pytest.fixture(scope="module")
def db():
    running = admit(EARLY, "gpu", at=10)
    events = [added(EARLY), modified(running, at=10), modified(finish(running, at=20), at=20), added(LATE, at=30)]
    with tables([*events, added(STARVED, at=40), deleted(LATE, at=50), heartbeat("kueue", 100)]) as db:
        yield db


@pytest.mark.parametrize(
    ("options", "names"),
    [
        ({}, "early late starved"),
        ({"namespace": "y"}, "late starved"),
        ({"name": "ARV"}, "starved"),
        ({"queue": "gpu"}, "early"),
        ({"queue": "slow"}, "late"),
        ({"outcomes": ["waiting", "deleted"]}, "late starved"),
        ({"labels": ["team=one"]}, "early"),
        ({"labels": ["team!=one"]}, "late starved"),
        ({"labels": ["team", "team!=one"]}, "late"),
        ({"labels": ["!team"]}, "starved"),
        ({"since": 21, "until": 40}, "late"),
        ({"since": 101}, ""),
        ({"limit": 2}, "late starved"),
        ({"cluster": "other"}, ""),
    ],
)
def test_jobs_are_filtered(db, options, names):
    answer = ask(db, jobs, JobsQuestion, **options)
    assert ([row["name"] for row in answer.rows], answer.findings) == (names.split(), [])
    assert any("newest 2 of 3" in note for note in answer.notes) == ("limit" in options)


def test_a_job_that_has_not_ended_shows_its_time_so_far(db):
    assert [(row["waited"], row["ran"], row["ended_at"]) for row in ask(db, jobs, JobsQuestion).rows] == [
        (10, 10, timestamp(20)),
        (20, None, timestamp(50)),
        (60, None, None),
    ]


@pytest.mark.parametrize("options", [{"outcomes": ("done",)}, {"labels": ("team in (a)",)}, {"limit": -1}])
def test_a_bad_filter_is_refused(options):
    with pytest.raises(UserError):
        JobsQuestion(**options).check()


def test_without_local_queues_those_that_wait_are_still_counted(db):
    answer = ask(db, waits, WaitsQuestion)
    assert [
        (row["cluster_queue"], row["count"], row["max"], row["waiting"], row["gave_up"]) for row in answer.rows
    ] == [
        ("", 0, None, 1, 1),
        ("gpu", 1, 10, 0, 0),
    ]
    assert (answer.findings, ["LocalQueues" in note for note in answer.notes]) == ([], [True])


def test_percentiles_are_by_nearest_rank_and_include_the_logs_last_instant():
    with tables([added(admit(workload(f"job-{wait}"), "gpu", at=wait), at=wait) for wait in range(1, 101)]) as db:
        (row,) = ask(db, waits, WaitsQuestion).rows
    assert [row[name] for name in ("count", "p50", "p95", "p99", "max")] == [100, 50, 95, 99, 100]


def test_a_wait_whose_start_a_dump_lacks_is_left_out_and_a_retried_check_has_not_given_up():
    job = workload("a")
    for at in 10, 30:
        job = release(preempt(admit(job, "gpu", at=at), by="gpu", at=at + 5), at=at + 5)
    checked = reserve(workload("b"), "gpu")
    events = [seen(checked), seen(release(evict(checked, "AdmissionCheck"), at=5), at=5)]
    with tables([*events, seen(admit(job, "gpu", at=50), at=50)]) as db:
        answer = ask(db, waits, WaitsQuestion, by=["workload"])
    assert [(row["workload"], row["waiting"], row["gave_up"]) for row in answer.rows] == [("b", 1, 0)]
    assert answer.notes[-1] == "left out 1 admission for which the log lacks the start of the wait"


def test_an_empty_log_has_no_jobs_and_no_waits():
    with tables([]) as db:
        for answer in ask(db, jobs, JobsQuestion), ask(db, waits, WaitsQuestion, step="day"):
            assert (answer.rows, answer.notes) == ([], ["the log has nothing of kueue"])


def test_a_gap_makes_jobs_and_waits_incomplete():
    watcher = WorkloadWatcher()
    with tables([*watcher.list([]), *watcher.list([EARLY], 600, gap=True)]) as db:
        for answer in ask(db, jobs, JobsQuestion), ask(db, waits, WaitsQuestion):
            assert ["had to be listed again" in each for each in answer.findings] == [True]
