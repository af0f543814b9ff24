"""Counters go an hour after what they belong to is seen to be deleted, and never for being idle."""

import random

import pytest

from streams.rules import Rules
from streams.sequence import records
from tests.support import capsule, kueue
from tests.support.configs import widget, widget_rules
from tests.support.folding import START, added, deleted, fold, heartbeat, modified
from tests.support.katib import experiment

HOUR, DAY = 3600, 86_400
CREATED = 'katib_experiment_created_total{namespace="ml"}'


def namespace(name="ml", uid=""):
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "uid": uid or name}}


LIFE = [added(namespace()), added(experiment()), deleted(experiment(), 10)]


def created(*events):
    return fold(*events).get(CREATED)


def test_a_counter_outlives_its_namespace_by_an_hour():
    gone = [*LIFE, deleted(namespace(), 100)]
    assert created(*gone, heartbeat("katib", 99 + HOUR)) == 1
    assert fold(*gone, heartbeat("katib", 100 + HOUR)) == {}


def test_a_namespace_that_is_back_in_time_keeps_its_counters():
    back = added(namespace(uid="again"), 200)
    assert created(*LIFE, deleted(namespace(), 100), back, heartbeat("katib", DAY)) == 1


@pytest.mark.parametrize("events", [LIFE, LIFE[1:]], ids=["idle", "namespaces are not watched"])
def test_only_a_deletion_ends_a_counter(events):
    assert created(*events, heartbeat("katib", 400 * DAY)) == 1


def test_a_series_that_a_late_change_brings_back_goes_again():
    late = [*LIFE, deleted(namespace(), 100), added(experiment("late"), DAY), deleted(experiment("late"))]
    assert created(*late) == 1
    assert fold(*late, heartbeat("katib", DAY + HOUR)) == {}


def test_configured_counters_never_go():
    rules = widget_rules(
        "{name: n_total, labelsFromPath: {namespace: [metadata, namespace]},"
        " each: {type: Transitions, transitions: {event: Created}}}"
    )
    events = added(namespace("default")), added(widget()), deleted(widget()), deleted(namespace("default"))
    assert fold(*events, heartbeat("custom", DAY), rules=rules) == {'n_total{namespace="default"}': 1}


def churn(days):
    """Each day a team gets a namespace, a pool and queues, uses them and loses them. Kinds come in any order."""
    for day in range(days):
        chance = random.Random(days - day)
        team = f"team-{day}"
        job = kueue.admit(kueue.workload("job", namespace=team, queue=team), team)
        objects = [
            namespace(team),
            experiment(namespace=team),
            capsule.pool(team, hard={"cpu": 8}, claims={team: [{"cpu": 1}]}),
            kueue.cluster_queue(team, cohort=team),
            kueue.local_queue(team, team, namespace=team),
            job,
        ]
        yield from (added(each, day * DAY) for each in chance.sample(objects, len(objects)))
        yield modified(capsule.pool("lasting", hard={"cpu": 8}, claims={team: [{"cpu": 1}]}))
        yield modified(kueue.finish(job), day * DAY + HOUR)
        yield from (deleted(each) for each in chance.sample(objects, len(objects)))


def test_a_year_of_churn_ends_with_as_many_series_as_a_week():
    week, year = (fold(*churn(days), rules=Rules(local_queues=True)) for days in (7, 365))
    assert 0 < len(week) == len(year)


def test_a_retired_cluster_has_no_series_and_its_objects_do_not_count_as_deleted():
    retired = records.Retired(v=1, cluster="", system="katib", time=START)
    assert fold(added(experiment()), retired) == {}
    assert fold(added(experiment()), retired, added(experiment("next")), only="katib_experiment_") == {CREATED: 1}
