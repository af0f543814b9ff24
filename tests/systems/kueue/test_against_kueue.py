"""A recording of Kueue v0.19.2 as it ran batch Jobs: its objects' watch events and, at quiet moments, its own samples.

It ran with fair sharing, `waitForPodsReady`, `enableClusterQueueResources` and `UnadmittedWorkloadsObservability`.
"""

import gzip
import math
import re
from pathlib import Path

import orjson
import pytest

from streams.api.metrics import Histogram
from streams.rules import Rules
from tests.support.folding import added, deleted, fold, modified

RECORDING = Path(__file__).parents[2] / "data/kueue/v0.19.2.jsonl.gz"
RULES = Rules(local_queues=True)
# The run had one cluster, and execution times came to Kueue after this release.
UNRECORDED = re.compile("multikueue_.*|.*_execution_time_seconds")
FAMILIES = {
    metric.name: metric
    for metric in RULES.systems["kueue"].metrics
    if metric.upstream and not UNRECORDED.fullmatch(metric.name)
}
COHORT_DELETED = "a cohort deleted, and the last queue of another"
QUEUES_DELETED = ("a queue moved, one deleted and one terminating", COHORT_DELETED)

# Why a series may differ: its pattern, the moments (None for all), and what then holds of (Kueue's value, ours).
ALLOWED = {
    "we keep the counters of what was deleted for an hour, and those of a LocalQueue that is only stopped": (
        r'\w+_(total|bucket|sum|count)\{.*(cluster_queue="(solo|gpu)"|name="(solo|gpu|a",namespace="web)"|cohort="lab")',
        ("queues stopped", *QUEUES_DELETED),
        lambda theirs, ours: theirs is None,
    ),
    "we start at 0, Kueue at the first reservation": (
        r"kueue_(local_queue|cohort_subtree)_(admitted|reserving)_active_workloads",
        None,
        lambda theirs, ours: (theirs, ours) == (None, 0),
    ),
    "the status holds the share rounded up": (
        r"kueue_cluster_queue_weighted_share",
        None,
        lambda theirs, ours: theirs is not None and ours == math.ceil(theirs),
    ),
    "we have no series for a ClusterQueue that never existed": (
        r'kueue_(local_queue_)?unadmitted_workloads\{cluster_queue="nowhere"',
        None,
        lambda theirs, ours: ours is None,
    ),
    "Kueue has no info for a cohort that only a ClusterQueue names": (
        r'kueue_cohort_info\{cohort="lab"',
        None,
        lambda theirs, ours: (theirs, ours) == (None, 1),
    ),
    "Kueue's count for that cohort loses an admission, and falls to -1": (
        r'kueue_cohort_subtree_admitted_active_workloads\{cohort="lab"',
        None,
        lambda theirs, ours: theirs is not None and ours is not None and ours > theirs,
    ),
    "Kueue keeps series of a ClusterQueue that has moved or gone": (
        r'kueue_cluster_queue_weighted_share|kueue_local_queue_(resource_.*name="gpu"|pending.*name="solo")',
        QUEUES_DELETED,
        lambda theirs, ours: not ours,
    ),
    "Kueue drops a zero when a ClusterQueue's resources change": (
        r'kueue_cluster_queue_resource_pending\{cluster_queue="b"',
        QUEUES_DELETED,
        lambda theirs, ours: (theirs, ours) == (None, 0),
    ),
    "Kueue drops a LocalQueue's status with its ClusterQueue": (
        r'kueue_local_queue_status.*name="gpu"',
        QUEUES_DELETED,
        lambda theirs, ours: theirs is None,
    ),
    "Kueue drops a deleted Cohort's series, though a ClusterQueue still names it": (
        r'kueue_cohort_\w+\{cohort="research"',
        (COHORT_DELETED,),
        lambda theirs, ours: theirs is None,
    ),
    "Kueue leaves that ClusterQueue under the old root, and miscounts the root's quota": (
        r'kueue_cluster_queue_info\{cluster_queue="a"|kueue_cohort_subtree_(quota|admitted_active_workloads).*"org"',
        (COHORT_DELETED,),
        lambda theirs, ours: True,
    ),
}


@pytest.fixture(scope="module")
def moments():
    """Each moment's name, Kueue's samples and ours."""
    events, found = [], []
    for line in map(orjson.loads, gzip.decompress(RECORDING.read_bytes()).splitlines()):
        if "moment" in line:
            theirs = {name: float(value) for name, value in line["samples"].items()}
            ours = fold(*events, only="kueue_", rules=RULES)
            found.append((line["moment"], theirs, {name: ours[name] for name in ours if family_of(name) in FAMILIES}))
        else:
            events.append({"ADDED": added, "MODIFIED": modified, "DELETED": deleted}[line["type"]](line["object"]))
    return found


def family_of(series):
    return re.sub(r"(_bucket|_sum|_count)?\{.*", "", series)


def excuses(moment, series, theirs, ours):
    return {
        reason
        for reason, (pattern, when, holds) in ALLOWED.items()
        if re.match(pattern, series) and (when is None or moment in when) and holds(theirs, ours)
    }


def agrees(series, theirs, ours):
    """Kueue ends a duration at its own clock and we at a whole second, so ours is up to about a second shorter."""
    if theirs.get(series) == ours.get(series):
        return True
    metric = FAMILIES[family_of(series)]
    if not (isinstance(metric, Histogram) and series in theirs and series in ours):
        return False
    if "_sum{" in series:
        return 0 <= theirs[series] - ours[series] <= 1.1 * theirs[series.replace("_sum{", "_count{")]
    if bound := re.search(r'le="([\d.]+)"', series):
        above = next((f"{each:g}" for each in metric.buckets if each > float(bound[1])), "+Inf")
        return theirs[series] <= ours[series] <= theirs[series.replace(bound[0], f'le="{above}"')]
    return False


@pytest.mark.parametrize("family", FAMILIES)
def test_family_equals_kueues_own(moments, family):
    compared = 0
    for moment, theirs, ours in moments:
        for series in [each for each in theirs | ours if each.startswith(family) and family_of(each) == family]:
            values = theirs.get(series), ours.get(series)
            assert agrees(series, theirs, ours) or excuses(moment, series, *values), (moment, series, values)
            compared += None not in values
    assert compared


def test_every_recorded_family_is_ours(moments):
    assert {family_of(series) for _, theirs, _ in moments for series in theirs} == set(FAMILIES)


def test_every_allowed_difference_occurs(moments):
    used = set()
    for moment, theirs, ours in moments:
        for series in theirs | ours:
            if not agrees(series, theirs, ours):
                used |= excuses(moment, series, theirs.get(series), ours.get(series))
    assert used == set(ALLOWED)
