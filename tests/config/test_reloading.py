"""A changed --config takes effect without a restart."""

import os
import signal
import threading
from functools import partial

import pytest

from streams.config.loading import load_config
from streams.config.reloading import Reloader
from streams.errors import UserError
from streams.rules import Rules
from tests.support.configs import config_text
from tests.support.pipeline import WorkerProcess
from tests.support.process import eventually

SUCCESSFUL = "kubefold_config_last_reload_successful"


def counting(name, **options):
    return config_text(f"{{name: {name}, each: {{type: Count}}}}", **options)


@pytest.fixture
def file(tmp_path):
    (tmp_path / "config.yaml").write_text(counting("first"))
    return tmp_path / "config.yaml"


@pytest.fixture
def reloader(file):
    return Reloader(lambda: {"config.yaml": file.read_bytes()}, lambda files: Rules(config=load_config(files)))


def state_after(reloader, looks):
    for _ in range(looks):
        reloader.look()
    return list(reloader.rules.config.helps), next(reloader.collect()).samples[0].value


def test_a_change_counts_once_it_has_settled_or_at_once_on_request(reloader, file):
    file.write_text("")
    assert state_after(reloader, 1) == (["first"], 1)
    file.write_text(counting("second"))
    assert state_after(reloader, 1) == (["first"], 1)
    assert state_after(reloader, 1) == (["second"], 1)

    file.write_text(counting("third"))
    reloader.request()
    assert state_after(reloader, 1) == (["third"], 1)
    rules = reloader.rules
    reloader.request()
    reloader.look()
    assert reloader.rules is rules, "the same files restart nothing"


@pytest.mark.parametrize("content", [None, b"spec: [", b"\xff\x00", counting("refused").encode()])
def test_a_bad_file_changes_nothing_and_is_said_once(reloader, file, content, caplog):
    def check(rules):
        if "refused" in rules.config.helps:
            raise UserError("config.yaml is not for this command")

    reloader.checks.append(check)
    file.unlink() if content is None else file.write_bytes(content)
    assert state_after(reloader, 5) == (["first"], 0)
    (message,) = caplog.messages
    assert "was not reloaded" in message
    assert "config.yaml" in message

    file.write_text(counting("first"))
    assert state_after(reloader, 2) == (["first"], 1)


def test_a_job_is_run_again_with_the_new_rules(reloader, file):
    stop, seen = threading.Event(), []

    def work(rules, end):
        seen.extend(rules.config.helps)
        file.write_text(counting("second"))
        stop.set() if len(seen) > 1 else state_after(reloader, 2)
        assert end.wait(30)

    reloader.restarting(work)(stop)
    assert seen == ["first", "second"]


def test_a_watcher_a_lone_worker_and_the_archiver_follow_a_mounted_config_map(pipeline, cluster, prefix, tmp_path):
    group = f"{prefix}.example.com"
    cluster.install_crd(group, "Widget", "widgets", ["v1"])
    text = partial(config_text, kind=f"{{group: {group}, version: v1, kind: Widget}}")
    count, total = (
        "{name: made, each: {type: Transitions, transitions: {event: Created}}}",
        "{name: size, help: HELP, each: {type: Sum, sum: {valueFrom: [spec, size]}}}",
    )
    (mount := tmp_path / "mount").mkdir()

    def project(content):
        """As the kubelet does."""
        (version := mount / f"..{len(list(mount.iterdir()))}").mkdir()
        (version / "config.yaml").write_text(content)
        (mount / "..data_tmp").symlink_to(version.name)
        (mount / "..data_tmp").rename(mount / "..data")

    def create(name):
        metadata = {"name": name, "namespace": "default"}
        cluster.create({"apiVersion": f"{group}/v1", "kind": "Widget", "metadata": metadata, "spec": {"size": 3}})

    project(text(count))
    (mount / "config.yaml").symlink_to("..data/config.yaml")
    start = partial(WorkerProcess, pipeline.kubefold)
    options = *pipeline.options, "--config", mount / "config.yaml"
    watcher = start("watch", *options, "--kubeconfig", cluster.kubeconfig, "--systems", "custom")
    worker = start("worker", *options)
    archiver = start("archive", *options, "--store", tmp_path / "store")
    everyone = watcher, worker, archiver
    eventually(lambda: watcher.get("/readyz").status == 200)
    create("a")
    eventually(lambda: worker.series("made") == {"made": 1})

    project("spec: [")
    for each in everyone:
        each.process.signal(signal.SIGHUP)
        eventually(lambda each=each: each.telemetry()[SUCCESSFUL] == 0)
        assert "was not reloaded" in each.process.log()

    project(text(count, total))
    create("b")
    seen = []

    def has_the_new_metric():
        seen.append(worker.get("/metrics").status)
        return worker.series("made") | worker.series("size") == {"made": 2, "size": 6}

    eventually(has_the_new_metric)
    project(text(count, total.replace("HELP", "Better words.")))
    eventually(lambda: has_the_new_metric() and "# HELP size Better words." in worker.metrics())

    assert set(seen) == {200}
    assert set(worker.series("kubefold_source_gaps_total").values()) == {0}
    assert worker.telemetry()["kubefold_folding_restarts_total"] == 0
    assert [each.telemetry()[SUCCESSFUL] for each in everyone] == [1, 1, 1]
    eventually(lambda: archiver.process.log().count("archiving to") > 1)


def test_a_command_that_has_nothing_to_reload_says_why_it_ends(kubefold, tmp_path):
    os.mkfifo(fifo := tmp_path / "events.json")
    inherited = signal.signal(signal.SIGHUP, signal.SIG_DFL)  # Under `nohup` the command would ignore it too.
    replay = kubefold.start("replay", fifo)
    signal.signal(signal.SIGHUP, inherited)
    with fifo.open("w"):
        replay.signal(signal.SIGHUP)
        assert replay.wait() != 0
    assert "SIGHUP" in replay.log()
