import json
import random
from pathlib import Path

import pytest

from streams.kafka.writer import Message
from streams.sequence import codec
from streams.sequence.partitions import place_of
from streams.sequence.records import Malformed
from tests.support.folding import series
from tests.support.katib import FAILED, RUNNING, experiment
from tests.support.kueue import admit, changed, cluster_queue, finish, local_queue, workload
from tests.support.logfiles import json_lines, watch_events, watch_file
from tests.support.pipeline import Pipeline
from tests.support.pods import pod

SECRET = "hunter2"
CONFIG = """
kind: CustomResourceStateMetrics
spec:
  resources:
    - groupVersionKind: {group: "", version: v1, kind: Pod}
      metricNamePrefix: own
      metrics:
        - name: pod_info
          help: Pods.
          each:
            type: Info
            info:
              labelsFromPath: {team: [metadata, annotations, team], priority: [spec, priority]}
"""


@pytest.fixture
def pipeline(kubefold, kafka, prefix):
    return Pipeline(kubefold, kafka.address, prefix)


def with_secrets(obj):
    container = {"name": "main", "env": [{"name": "TOKEN", "value": SECRET}], "args": [SECRET]}
    annotations = {"kubectl.kubernetes.io/last-applied-configuration": SECRET, "team": "vision"}
    return changed(obj, metadata={"annotations": annotations}, spec={"containers": [container], "priority": 7})


def test_a_file_its_topics_and_their_export_replay_to_the_same_bytes(pipeline, kubefold, tmp_path):
    job = admit(workload("a"), "gpu", at=10)
    # An API server stores 1.5 MiB. JSON writes "<" as six bytes, and random text does not compress.
    largest = ["<" * (3 << 19), random.Random(1).randbytes(3 << 18).hex()]
    events = watch_events(
        ("ADDED", cluster_queue("gpu")),
        ("ADDED", local_queue("main", "gpu")),
        ("ADDED", job),
        ("ADDED", pod("web", node="n", bound=3)),
        ("MODIFIED", finish(job, at=70)),
        *(("ADDED", changed(pod(f"big-{len(set(text))}"), status={"message": text})) for text in largest),
    )
    text = json_lines(events).replace("<", "\\u003c")
    expected = kubefold.run("replay", "-", "--cluster", "east", input=text).stdout
    assert series(expected, "kubefold_kueue_resource_seconds").popitem()[1] == 60

    for _ in range(2):
        pipeline.run("publish", "-", "--cluster", "east", input=text)
        assert pipeline.run("replay").stdout == expected
    archive = tmp_path / "log.jsonl.gz"
    pipeline.run("export", "--output", archive)
    assert kubefold.run("replay", archive, env={"KUBEFOLD_BROKER": "127.0.0.1:1"}).stdout == expected


def test_nothing_is_published_or_printed_if_any_file_is_malformed(pipeline, kubefold, tmp_path):
    good = watch_file(tmp_path / "good.json", ("ADDED", pod("a")))
    bad = good.read_text() + "oops\n"
    pipeline.run("publish", "-", input="")
    assert "standard input, line 2" in pipeline.run("publish", good, "-", input=bad, status=2).stderr
    assert pipeline.run("export").stdout == ""
    for command in ["replay"], ["backfill"], ["usage"], ["history", "pod/a"], ["explain", "kubefold_pods_pending"]:
        result = kubefold.run(*command, good, "-", input=bad)
        assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)


def test_secrets_do_not_reach_kafka_even_in_a_file_that_looks_like_an_export(pipeline):
    secretive = with_secrets(pod("a"))
    header = {"type": "ADDED", "v": 1, "cluster": "", "time": 1, "name": "default/a"}
    damaged = Malformed(v=1, cluster="", system="kueue", time=0, partition=0, offset=1, cause="", value=b"x" * 9)
    documents = [
        secretive,
        header | {"system": "scheduler", "kind": "Pod", "object": secretive},
        header | {"system": "scheduler", "kind": "Pod", "object": [secretive]},
        header | {"system": "kueue", "kind": "Other", "object": secretive},
        header | {"system": "custom", "kind": "v1/Pod", "object": secretive},
        header | {"system": "custom", "kind": "v1/Secret", "object": {"kind": "Secret", "data": {"key": SECRET}}},
        json.loads(codec.encode(damaged)),
    ]
    pipeline.run("publish", "-", input=json_lines(documents))
    exported = pipeline.run("export").stdout
    assert exported.count("\n") == len(documents)
    assert SECRET not in exported
    assert '"value"' not in exported
    assert "annotations" not in exported


def test_a_replay_of_files_shows_no_more_of_a_users_kind_than_the_log_would_hold(kubefold, tmp_path):
    config = tmp_path / "config.yaml"
    config.write_text(CONFIG.replace("priority: [spec, priority]", 'all: [spec], "a_*": [metadata, annotations]'))
    scrape = kubefold.run("replay", "-", "--config", config, input=json.dumps(with_secrets(pod("a")))).stdout
    assert 'a_team="vision"' in scrape
    assert SECRET not in scrape


def test_an_export_keeps_a_users_fields_and_its_damage_when_published_without_config(pipeline, kubefold, tmp_path):
    config = tmp_path / "config.yaml"
    config.write_text(CONFIG)
    events = watch_file(tmp_path / "pods.json", ("ADDED", with_secrets(pod("a"))))
    pipeline.run("publish", events, "--config", config)
    assert (
        pipeline.run("replay", "--config", config).stdout == kubefold.run("replay", events, "--config", config).stdout
    )
    pipeline.write(Message(pipeline.layout.events("kueue"), place_of("kueue", "").partition, None, b"\xff"))
    expected = pipeline.run("replay", "--config", config).stdout
    for part in 'priority="7",team="vision"', "kubefold_pods_pending", "kubefold_malformed_records_total":
        assert part in expected

    copy = Pipeline(kubefold, pipeline.connection.broker, pipeline.layout.prefix + "-copy")
    copy.run("publish", "-", input=pipeline.run("export").stdout)
    assert copy.run("replay", "--config", config).stdout == expected


def test_an_archive_gives_back_the_past_that_was_trimmed(pipeline, tmp_path):
    log, archive = Path(__file__).parents[2] / "examples" / "workloads.json", tmp_path / "archive.jsonl.gz"
    pipeline.run("publish", log)
    early = ("--at", "2026-03-31T21:00:00Z")
    before, usage = pipeline.run("replay", *early).stdout, pipeline.run("usage").stdout
    pipeline.run("trim", "--before", "2026-04-01", "--archive", archive)

    assert "start of the log, which is 2026-03-31T23:30:00Z" in pipeline.run("replay", *early, status=2).stderr
    assert "2026-03-31T23:30:00Z" in pipeline.run("backfill", "--from", early[1], status=2).stderr
    assert "2026-03-31T23:30:00Z" in pipeline.run("usage", "--from", early[1], status=1).stderr
    assert "+2  from before the log was trimmed" in pipeline.run("explain", "kueue_admitted_workloads_total").stdout
    assert pipeline.run("replay", archive, *early).stdout == before
    assert pipeline.run("usage", archive).stdout == usage


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "name the log"),
        (["--broker", "127.0.0.1:1", "--as-of", "now"], "--as-of says when files were taken"),
        (["-", "--at", "yesterday"], "is not a time"),
    ],
)
def test_wrong_arguments_are_explained(kubefold, arguments, message):
    result = kubefold.run("replay", *arguments)
    assert result.returncode == 2
    assert message in result.stderr


def test_versions_that_are_not_numbers_still_tell_a_repeat(kubefold):
    events = [("ADDED", RUNNING, "a"), ("MODIFIED", FAILED, "b"), ("DELETED", FAILED, "b")]
    lines = [
        json.dumps({"type": kind, "object": changed(experiment("e", *state), metadata={"resourceVersion": version})})
        for kind, state, version in events
    ]
    served = series(kubefold.run("replay", "-", input="\n".join(lines[:2] * 2 + lines)).stdout, "katib_")
    assert served == {
        f'katib_experiment_{what}_total{{namespace="ml"}}': 1 for what in ("created", "failed", "deleted")
    }


def test_a_mistyped_year_does_not_stop_the_logs_time(pipeline, tmp_path):
    event = {"type": "ADDED", "object": experiment("e", *RUNNING, at="2926-01-01T00:00:00Z")}
    assert "Experiment ml/e is dated 2926-01-01" in pipeline.run("publish", "-", input=json.dumps(event)).stderr
    trim = "trim", "--before", "2900-01-01", "--archive"
    assert "name of a file" in pipeline.run(*trim, "-", status=2).stderr
    assert "moved 1 records" in pipeline.run(*trim, tmp_path / "archive").stdout
