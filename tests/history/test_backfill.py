import subprocess
import time
from collections import defaultdict

import pytest
from msgspec.structs import replace
from prometheus_client.openmetrics.parser import text_string_to_metric_families

from streams.rules import Rules
from tests.support.configs import config_text
from tests.support.folding import START, added, deleted, modified, series, to_records
from tests.support.kueue import admit, cluster_queue, finish, timestamp, workload
from tests.support.logfiles import WorkloadWatcher, export_file
from tests.support.pipeline import Pipeline
from tests.support.process import eventually
from tests.support.prometheus import Prometheus, job

T0 = START // 1000


def samples(text):
    """{seconds after START: {series: value}}"""
    found = defaultdict(dict)
    parsed = sum(len(family.samples) for family in text_string_to_metric_families(text))  # It refuses invalid text.
    for line in text.splitlines():
        if not line.startswith("#"):
            name, value, at = line.rsplit(" ", 2)
            found[float(at) - T0][name] = float(value)
    assert parsed == sum(map(len, found.values()))
    return found


def life(start=0):
    """Two admissions in a queue that is deleted after 200 s."""
    a, b = (admit(workload(name, at=start), "gpu", at=start + at) for name, at in (("a", 10), ("b", 60)))
    queue = cluster_queue("gpu")
    return [
        added(queue, at=start),
        added(a, at=start + 10),
        added(b, at=start + 60),
        modified(finish(a, at=start + 130), at=start + 130),
        deleted(queue, at=start + 200),
    ]


def load_blocks(promtool, file, directory):
    (directory / "wal").mkdir(parents=True)
    subprocess.run([promtool, "tsdb", "create-blocks-from", "openmetrics", file, directory], check=True)


def test_each_step_has_what_replay_gives_at_that_time(kubefold, tmp_path):
    files = [export_file(tmp_path / name, *life(start), cluster=name) for name, start in (("east", 70), ("west", 0))]
    options = (*files, "--prefix", "my_", "--metric-denylist", "kueue_cohort_*")
    result = kubefold.run("backfill", *options, "--from", timestamp(0), "--to", timestamp(300))
    found = samples(result.stdout)
    assert sorted(found) == [0, 60, 120, 180, 240, 300]
    for at, values in found.items():
        assert values == series(kubefold.run("replay", *options, "--at", timestamp(at)).stdout)
    assert set(found[180]) - set(found[300]), "the deleted queue's series end"
    assert result.returncode == 0
    assert f"the log ends at {timestamp(270)}" in result.stderr


def test_a_kind_that_is_logged_twice_counts_once_at_each_step(kubefold, tmp_path):
    config, kind = tmp_path / "config.yaml", "kueue.x-k8s.io/v1beta2/Workload"
    count = "{name: n, each: {type: Count}}"
    config.write_text(config_text(count, kind="{group: kueue.x-k8s.io, version: v1beta2, kind: Workload}"))
    records = list(to_records(life(), Rules()))
    again = replace(records[2], system="custom", kind=kind, time=START + 120_000)
    options = export_file(tmp_path / "log", *records, again), "--config", config, "--metric-allowlist", "n"
    found = samples(kubefold.run("backfill", *options, "--step", "50s").stdout)
    assert {at: list(values.values()) for at, values in found.items()} == {50: [1], 100: [2], 150: [1], 200: [1]}


def test_promtool_drops_no_sample(kubefold, promtool, tmp_path):
    odd = added(admit(workload("odd"), 'a "b"\\\n} 5'), at=7300)
    files = [export_file(tmp_path / name, *life(7100), odd, cluster=name) for name in ("east", "west")]
    output = tmp_path / "past.om"
    assert kubefold.run("backfill", *files, "--step", "2.5s", "--label", "job=x", "-o", output).returncode == 0
    load_blocks(promtool, output, tmp_path / "data")
    dumped = subprocess.run([promtool, "tsdb", "dump", tmp_path / "data"], capture_output=True, check=True).stdout
    assert dumped.count(b"\n") == sum(map(len, samples(output.read_text()).values())) > 5000


def test_prometheus_answers_from_the_blocks_and_across_the_seam(kubefold, kafka, prefix, promtool, tmp_path):
    pipeline, start = Pipeline(kubefold, kafka.address, prefix), int(time.time()) - T0 - 600
    pipeline.run("publish", export_file(tmp_path / "log", *life(start)[:-1]))
    worker = pipeline.worker()
    labels = ("--label", "job=kubefold", "--label", f"instance={worker.address}")
    pipeline.run("backfill", "--from", timestamp(start), "--to", "30s", "--step", "15s", *labels, "-o", tmp_path / "om")
    load_blocks(promtool, tmp_path / "om", tmp_path / "prometheus" / "data")
    pipeline.run("publish", export_file(tmp_path / "more", added(admit(workload("c"), "gpu"), at=start + 590)))

    with Prometheus(tmp_path / "prometheus", [job("kubefold", worker.address)]) as prometheus:
        active = [prometheus.value("kueue_admitted_active_workloads", T0 + start + at) for at in (15, 60, 135)]
        assert active == [1, 2, 1]
        eventually(lambda: [value for _, value in prometheus.query("kueue_admitted_workloads_total")] == [3])
        # `value` insists on one series: the live samples continue the loaded ones, buckets included.
        assert prometheus.value("changes(kueue_admitted_workloads_total[20m])") == 2
        assert prometheus.value("resets(kubefold_kueue_resource_seconds_total[20m])") == 0
        assert prometheus.value('changes(kueue_admission_wait_time_seconds_bucket{le="+Inf"}[20m])') == 2


def test_an_outage_of_the_watcher_is_named(kubefold, tmp_path):
    watcher = WorkloadWatcher()
    records = [*watcher.list([admit(workload("a"), "gpu")]), *watcher.heartbeats(0, 60), *watcher.heartbeats(600, 660)]
    log = export_file(tmp_path / "log", *records)
    assert f"from {timestamp(60)} to {timestamp(600)}" in kubefold.run("backfill", log).stderr
    assert kubefold.run("backfill", log, "--from", timestamp(600), "--to", timestamp(700)).stderr == ""


def test_no_sample_is_in_the_future_or_over_the_series_limit(kubefold, tmp_path):
    log = export_file(tmp_path / "log", *life())
    result = kubefold.run(
        "backfill", log, "--from", timestamp(70), "--to", "2999-01-01", "--step", "30d", "--series-limit", 5
    )
    assert max(samples(result.stdout)) + T0 < time.time()
    assert "samples stop at" in result.stderr
    assert "kueue_admission_wait_time_seconds is left out" in result.stderr
    assert "_bucket" not in result.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--from", timestamp(-1)], f"start of the log, which is {timestamp(0)}"),
        (["--from", timestamp(60), "--to", timestamp(0)], "--to is before --from"),
        (["--from", timestamp(900)], "no step falls within the log"),
        (["--label", "le=1"], "is not NAME=VALUE"),
    ],
)
def test_a_refusal_leaves_no_file(kubefold, tmp_path, arguments, message):
    log = export_file(tmp_path / "log", *life())
    result = kubefold.run("backfill", log, *arguments, "--output", tmp_path / "past.om")
    assert result.returncode == 2
    assert message in result.stderr
    assert list(tmp_path.iterdir()) == [log]
