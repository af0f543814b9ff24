"""Sampling a real kube-scheduler, from `watch` through Kafka to `replay`."""

import pytest

from tests.support.cluster import ControlPlane
from tests.support.folding import series
from tests.support.process import eventually, scrape

ATTEMPTS = "scheduler_scheduling_attempt_duration_seconds"


def test_sampled_histograms_stay_right_across_a_kill_of_the_scheduler(kubefold, kafka, prefix, tmp_path):
    broker = ("--broker", kafka.address, "--topic-prefix", prefix)
    with ControlPlane(tmp_path) as cluster:
        scheduler = cluster.start_scheduler()
        url = f"{scheduler.url}/metrics"
        node = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "n"}, "status": {"capacity": {"pods": "50"}}}
        cluster.create(node)
        config = tmp_path / "sampling.yaml"
        config.write_text(
            f"sampling: [{{name: s, url: '{url}', caFile: '{scheduler.ca}', preset: kube-scheduler, interval: 500ms}}]"
        )

        def replayed():
            done = kubefold.run("replay", *broker)
            assert done.returncode == 0, done.stderr
            return done.stdout

        def schedule(names):
            """Gives the scheduler's own histogram once it has placed these Pods."""
            for name in names:
                spec = {"containers": [{"name": "c", "image": "none"}]}
                metadata = {"name": name, "namespace": "default"}
                cluster.create({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})

            def placed():
                own = scheduled(scrape(url, ca=scheduler.ca))
                return (
                    own.get(f'{ATTEMPTS}_count{{profile="default-scheduler",result="scheduled"}}') == len(names) and own
                )

            return eventually(placed)

        def wait_for(expected):
            def agrees():
                assert scheduled(replayed().replace(',target="s"', "")) == pytest.approx(expected, abs=1e-8)

            eventually(agrees)

        watcher = kubefold.start("watch", *broker, "--kubeconfig", cluster.kubeconfig, "--config", config)
        eventually(lambda: 'kubefold_sample_success{target="s"} 1' in replayed())
        first = schedule("abc")
        wait_for(first)

        scheduler.kill()
        # The watcher sleeps through the restart, and wakes to higher counts than it last saw.
        watcher.pause()
        scheduler.start()
        second = schedule("defghijk")
        watcher.resume()
        wait_for({name: first[name] + second[name] for name in first})

        own = kubefold.run("check", url, "--ca-file", scheduler.ca, "--catalogue", "kube-scheduler", "--strict")
        assert own.returncode == 0, own.stdout + own.stderr
        assert watcher.stop() == 0

    text = replayed()
    assert series(text)['kubefold_sample_resets_total{target="s"}'] == 1
    assert "kubefold_sample_success" not in text
    ours = kubefold.run("check", "-", "--strict", input=text)
    assert ours.returncode == 0, ours.stdout + ours.stderr


def scheduled(text):
    return {name: value for name, value in series(text, ATTEMPTS).items() if 'result="scheduled"' in name}
