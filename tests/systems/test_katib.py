import random
from collections import Counter

import pytest

from tests.support.folding import added, deleted, fold, modified, seen
from tests.support.katib import FAILED, RUNNING, SUCCEEDED, experiment, trial
from tests.support.recordings import new_differences, replay

LATER = "2026-01-01T01:00:00Z"


def totals(*events):
    """The counters of the builders' one namespace, by the middle of their names."""
    suffix = '_total{namespace="ml"}'
    found = fold(*events, only="katib_").items()
    return {name.removeprefix("katib_").removesuffix(suffix): value for name, value in found if name.endswith(suffix)}


@pytest.mark.parametrize(
    ("conditions", "status"),
    [
        ((), "Unknown"),
        (RUNNING, "Running"),
        (SUCCEEDED, "Succeeded"),
        (("Created", "Restarting", "Running"), "Running"),
        (("Created", "-Running", "-Succeeded"), "Succeeded"),
        (("Created", "Running", "EarlyStopped"), "EarlyStopped"),
        (("Created", "Paused"), "Paused"),
    ],
)
def test_status_is_the_type_of_the_last_condition(conditions, status):
    assert fold(seen(experiment("a", *conditions)), seen(trial("a", *conditions))) == {
        f'katib_experiments_current{{namespace="ml",status="{status}"}}': 1,
        f'katib_trials_current{{namespace="ml",status="{status}"}}': 1,
    }


def test_a_gauge_series_goes_with_its_last_object_and_counters_stay():
    assert fold(added(experiment()), modified(experiment("tune", *RUNNING)), deleted(experiment("tune", *RUNNING))) == {
        'katib_experiment_created_total{namespace="ml"}': 1,
        'katib_experiment_deleted_total{namespace="ml"}': 1,
    }


@pytest.mark.parametrize(
    ("versions", "expected"),
    [
        pytest.param([experiment("a", *SUCCEEDED)] * 2, {"experiment_succeeded": 1}, id="success counts once"),
        pytest.param([experiment("a", *FAILED)] * 2, {"experiment_failed": 1}, id="failure counts once"),
        pytest.param([experiment("a", "Created", "Failed")], {"experiment_failed": 1}, id="suggestion failed"),
        pytest.param([experiment("a", "Created", "-Succeeded")], {}, id="false condition"),
        pytest.param(
            [experiment("a", *SUCCEEDED), experiment("a", *RUNNING), experiment("a", *SUCCEEDED)],
            {"experiment_succeeded": 2},
            id="resumed",
        ),
        pytest.param(
            [experiment("a", *SUCCEEDED), experiment("a", *SUCCEEDED, max_trials=6, at=LATER)],
            {"experiment_succeeded": 2},
            id="resumed within a gap",
        ),
        pytest.param(
            [
                experiment("a", *SUCCEEDED),
                experiment("a", *SUCCEEDED, max_trials=6),
                experiment("a", *SUCCEEDED, max_trials=6, at=LATER),
            ],
            {"experiment_succeeded": 2},
            id="budget raised before the gap",
        ),
        pytest.param(
            [experiment("a", *SUCCEEDED), experiment("a", *SUCCEEDED, max_trials=6)],
            {"experiment_succeeded": 1},
            id="budget raised and nothing more",
        ),
        pytest.param(
            [experiment("a", *SUCCEEDED, max_trials=None), experiment("a", *SUCCEEDED, max_trials=None, at=LATER)],
            {"experiment_succeeded": 1},
            id="stamped again",
        ),
    ],
)
def test_experiment_outcomes(versions, expected):
    assert totals(seen(experiment("a", *RUNNING)), *map(modified, versions)) == expected


@pytest.mark.parametrize(
    ("conditions", "expected"),
    [
        (SUCCEEDED, {"trial_succeeded": 1}),
        (FAILED, {"trial_failed": 1}),
        (("Created", "-Running", "MetricsUnavailable"), {"trial_metrics_unavailable": 1}),
        (("Created", "Running", "EarlyStopped"), {}),
        (("Created", "-Succeeded", "Succeeded"), {}),
    ],
)
def test_trial_outcomes_count_also_when_first_seen_at_deletion(conditions, expected):
    assert totals(seen(trial("a", *RUNNING)), deleted(trial("a", *conditions))) == {"trial_deleted": 1, **expected}


def test_a_success_in_the_baseline_is_never_counted():
    assert totals(seen(experiment("a", *SUCCEEDED)), modified(experiment("a", *SUCCEEDED, at=LATER))) == {}


def test_a_reused_name_is_a_deletion_and_a_creation():
    events = added(experiment("a", *SUCCEEDED, uid="1")), modified(experiment("a", *SUCCEEDED, uid="2"))
    assert totals(*events) == {"experiment_created": 2, "experiment_deleted": 1, "experiment_succeeded": 2}


@pytest.mark.parametrize("seed", range(5))
def test_random_lives_match_a_recount(seed):
    rng = random.Random(seed)
    stages = [(), ("Created",), RUNNING, SUCCEEDED, FAILED]
    events, live, expected = [], {}, Counter()
    for step in range(300):
        key = build, namespace, name = rng.choice([experiment, trial]), rng.choice("xy"), rng.choice("abcd")
        total = f'katib_{build.__name__}_%s_total{{namespace="{namespace}"}}'
        uid, before = live.pop(key, (str(step), None))
        stage = rng.choice(stages)
        event = added if before is None else rng.choice([modified, modified, deleted])
        events.append(event(build(name, *stage, namespace=namespace, uid=uid)))
        if event is not deleted:
            live[key] = uid, stage
        expected[total % "created"] += event is added
        expected[total % "deleted"] += event is deleted
        expected[total % "succeeded"] += stage == SUCCEEDED != before
        expected[total % "failed"] += stage == FAILED != before
    for (build, namespace, _), (_, stage) in live.items():
        status = stage[-1] if stage else "Unknown"
        expected[f'katib_{build.__name__}s_current{{namespace="{namespace}",status="{status}"}}'] += 1
    assert fold(*events) == +expected


def test_equals_katib_v0_19_but_for_its_miscounts():
    succeeded = 'katib_experiment_succeeded_total{namespace="lab"}'
    assert new_differences(replay("katib", only="katib_")) == {  # Katib's value, then ours
        "suggestion failed": {'katib_experiment_failed_total{namespace="lab"}': (1, 2)},
        "goal reached without maxTrialCount": {succeeded: (3, 1)},
        "finished experiment relabelled": {succeeded: (5, 1)},
        "finalizer stripped": {'katib_experiment_created_total{namespace="ml"}': (2, 1)},
    }
