import random
import re
from collections import Counter

import pytest

from streams.errors import UserError
from streams.rules import Rules
from tests.support import kueue as k
from tests.support.folding import added, deleted, fold, heartbeat, modified
from tests.support.logfiles import watch_file
from tests.support.process import eventually
from tests.systems.kueue.test_properties import QUEUES, simulate

RULES = Rules(local_queues=True, kueue_labels=("example.com/team", "kueue.x-k8s.io/multikueue-origin"))


def of_team(obj, team):
    return k.changed(obj, metadata={"labels": {"example.com/team": team}})


QUEUE, LOCAL = of_team(k.cluster_queue("q", cohort="org"), "platform"), of_team(k.local_queue("main", "q"), "lab")
RUNNING = of_team(k.admit(k.workload("job"), "q"), "vision")


def teams(got, family):
    return {re.search('custom_team="(.*?)"', name)[1] for name in got if name.startswith(f"{family}{{")}


def test_counters_have_the_workloads_label_and_gauges_the_queues():
    got = fold(added(RUNNING), added(k.admit(k.workload("plain"), "q")), added(QUEUE), added(LOCAL), rules=RULES)
    for family in "kueue_admitted_workloads_total", "kubefold_kueue_resource_seconds_total":
        assert teams(got, family) == {"vision", ""}
    for family in "kueue_cluster_queue_info", "kueue_cluster_queue_resource_usage", "kueue_pending_workloads":
        assert teams(got, family) == {"platform"}
    assert teams(got, "kueue_local_queue_pending_workloads") == {"lab"}


def test_gauges_follow_a_queues_label_and_all_goes_with_the_queue():
    events = [added(QUEUE), added(LOCAL), added(RUNNING), modified(of_team(QUEUE, "other"))]
    assert teams(fold(*events, rules=RULES), "kueue_pending_workloads") == {"other"}
    events += [deleted(RUNNING), deleted(QUEUE), deleted(LOCAL), heartbeat("kueue", 4000)]
    assert fold(*events, rules=RULES) == {}


def test_the_labels_only_split_the_plain_series():
    rng = random.Random(1)
    events = [added(obj) for stream in QUEUES for obj in stream] + simulate(rng)[0]
    events = [(kind, of_team(obj, rng.choice("xyz")), *rest) for kind, obj, *rest in events]
    summed = Counter()
    for name, value in fold(*events, rules=RULES).items():
        summed[re.sub(r'custom_\w+="\w*",|,custom_\w+="\w*"', "", name)] += value
    assert dict(summed) == fold(*events, rules=Rules(local_queues=True))


@pytest.mark.parametrize(("keys", "message"), [(("a b",), "not the key of a label"), (("a/x", "b/x"), "both be")])
def test_bad_keys(keys, message):
    with pytest.raises(UserError, match=message):
        list(Rules(kueue_labels=keys).metrics())


def test_a_worker_takes_the_option(pipeline, tmp_path):
    pipeline.run("publish", watch_file(tmp_path / "events.json", ("ADDED", QUEUE), ("ADDED", RUNNING)))
    worker = pipeline.worker("--kueue-label", "example.com/team")
    served = eventually(lambda: worker.series("kueue_admitted_workloads_total"))
    assert teams(served, "kueue_admitted_workloads_total") == {"vision"}
