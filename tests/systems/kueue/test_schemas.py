"""The objects that the other tests fold are ones that Kueue's own schemas accept, with no field pruned."""

from pathlib import Path

import pytest

from tests.support import kueue as k
from tests.support.cluster import ControlPlane

CRDS = Path(__file__).parents[4] / "shared/crds/kueue"


def holds(stored, sent):
    if isinstance(sent, dict):
        return all(key in stored and holds(stored[key], value) for key, value in sent.items())
    if isinstance(sent, list):
        return len(stored) == len(sent) and all(map(holds, stored, sent))
    return stored == sent


@pytest.mark.skipif(not CRDS.is_dir(), reason="Kueue's CRDs are not in ../shared/crds/kueue")
def test_kueues_schemas_accept_the_test_objects(tmp_path):
    quotas = {"default": {"cpu": {"nominalQuota": "4", "lendingLimit": "1"}}, "a100": {"example.com/gpu": "8"}}
    queues = [
        k.cohort("team", quotas, parent="org"),
        k.cluster_queue("q", quotas, cohort="team", queueingStrategy="StrictFIFO"),
        k.local_queue("main", "q", active=False, stopPolicy="Hold"),
    ]
    steps = [
        k.refuse,
        lambda job: k.reserve(job, "q"),
        k.pass_checks,
        k.pods_ready,
        lambda job: k.preempt(job, by="q"),
        k.release,
        lambda job: k.admit(job, "q"),
        lambda job: k.reclaim(job, 1),
        k.deactivate,
        lambda job: k.evict(job, "Deactivated", "AdmissionCheck"),
        k.finish,
    ]
    job = k.workload("job", pods=2, requests={"cpu": "1", "memory": "1Gi"}, priority_class="low")
    # A private cluster, because other tests install lenient CRDs of the same names on the shared one.
    with ControlPlane(tmp_path) as cluster:
        cluster.apply(CRDS)
        written = [(k.create(cluster, obj), obj) for obj in [*queues, job]]
        for step in steps:
            job = step(job)
            written.append((k.update(cluster, job), job))
    for stored, sent in written:
        assert holds(stored, sent | {"metadata": {}}), sent
