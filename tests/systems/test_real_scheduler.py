"""Pods through a real API server, watcher and Kafka, beside the metrics of the kube-scheduler that placed them."""

from tests.support.cluster import ControlPlane
from tests.support.folding import series
from tests.support.kubeapi import ref
from tests.support.pods import pod, schedulable_node
from tests.support.process import eventually, scrape

DEFAULT = 'scheduler="default-scheduler"'
# What is compared: how the scheduler's series begin, and ours.
PAIRS = {
    "bound": (
        'scheduler_schedule_attempts_total{profile="default-scheduler",result="scheduled"}',
        "kubefold_pod_bindings_total",
    ),
    "timed": ("scheduler_pod_scheduling_sli_duration_seconds_count", "kubefold_pod_time_to_bind_seconds_count"),
    "pending": ("scheduler_pending_pods", "kubefold_pods_pending"),
    "gated": ('scheduler_pending_pods{queue="gated"}', f'kubefold_pods_pending{{{DEFAULT},state="gated"}}'),
    "victims": ("scheduler_preemption_victims_sum", "kubefold_pods_preempted_total"),
}


def test_bindings_pending_pods_and_victims_equal_the_schedulers_own(tmp_path, kubefold, kafka, prefix):
    log = ("--broker", kafka.address, "--topic-prefix", prefix)

    def ours():
        replayed = kubefold.run("replay", *log)
        assert replayed.returncode == 0, replayed.stderr
        return replayed.stdout

    def totals(text, side):
        return {name: sum(series(text, starts[side]).values()) for name, starts in PAIRS.items()}

    with ControlPlane(tmp_path) as cluster:
        kubefold.start("watch", *log, "--kubeconfig", cluster.kubeconfig, "--systems", "scheduler")
        scheduler = cluster.start_scheduler()

        def both_reach(**expected):
            def scheduler_does():
                assert totals(scrape(f"{scheduler.url}/metrics", ca=scheduler.ca), 0) == expected

            def kubefold_does():
                assert totals(ours(), 1) == expected

            eventually(scheduler_does)
            eventually(kubefold_does)

        def create(name, **fields):
            # No kubelet runs to finish a graceful deletion.
            return cluster.create(pod(name, terminationGracePeriodSeconds=0, **fields))

        eventually(lambda: series(ours(), "kubefold_source_current_timestamp_seconds"))
        cluster.create(schedulable_node("worker", cpu="4"))
        cluster.create(ref("scheduling.k8s.io/v1", "PriorityClass", "urgent") | {"value": 1000})
        for index in range(4):
            create(f"batch-{index}")
        create("placed-by-hand", cpu="0", node="worker")
        too_big = create("too-big", cpu="64")
        gated = [create(f"gated-{index}", cpu="0", gates=["example.com/quota"]) for index in range(2)]
        both_reach(bound=4, timed=4, pending=3, gated=2, victims=0)

        cluster.patch(gated[0], {"spec": {"schedulingGates": None}})
        cluster.delete(too_big)
        # One victim at a time: of several, the scheduler may choose and count the last again before it is gone.
        for index in range(2):
            urgent = create(f"urgent-{index}", priorityClassName="urgent")
            eventually(lambda urgent=urgent: cluster.get(urgent)["spec"].get("nodeName"))
        both_reach(bound=7, timed=7, pending=1, gated=1, victims=2)

        found = series(ours())
    assert found['kubefold_pods_gated{gate="example.com/quota"}'] == 1
    assert found[f'kubefold_pod_time_to_bind_seconds_count{{gated="true",{DEFAULT}}}'] == 1
    timed_live = found[f"kubefold_pod_observed_time_to_bind_seconds_count{{{DEFAULT}}}"]
    assert timed_live + found.get(f"kubefold_pod_untimed_bindings_total{{{DEFAULT}}}", 0) == 7
