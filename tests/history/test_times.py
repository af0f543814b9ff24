import time

import click
import pytest

from streams.cli.times import DURATION, TIME
from tests.support.folding import START, added, series
from tests.support.kueue import admit, timestamp, workload
from tests.support.logfiles import export_file


@pytest.mark.parametrize(
    ("text", "offset"),
    [
        ("2026-01-01", 0),
        ("2026-01-01T00:00:01", 1000),
        ("2026-01-01 00:01", 60_000),
        ("2026-01-01t00:00:00.123456789z", 123),
        ("2026-01-01T02:00:00+02:00", 0),
    ],
)
def test_a_time_without_a_zone_is_utc(text, offset):
    assert TIME.convert(text, None, None) == START + offset


@pytest.mark.parametrize(("text", "seconds"), [("now", 0), ("36h", 129_600), ("7d", 604_800), ("-1h30m", 5400)])
def test_a_duration_means_that_long_ago(text, seconds):
    assert TIME.convert(text, None, None) / 1000 == pytest.approx(time.time() - seconds, abs=5)


@pytest.mark.parametrize(
    ("kind", "text"), [(TIME, ""), (TIME, "01/02/2026"), (TIME, "1969-01-01"), (DURATION, "0s"), (DURATION, "5")]
)
def test_anything_else_is_refused(kind, text):
    with pytest.raises(click.BadParameter):
        kind.convert(text, None, None)


def test_replay_at_cuts_each_cluster_at_its_first_later_record(kubefold, tmp_path):
    def log(cluster, *times):
        jobs = [added(admit(workload(f"job-{index}"), "gpu"), at=at) for index, at in enumerate(times)]
        return export_file(tmp_path / cluster, *jobs, cluster=cluster)

    # In east the last record's clock went backwards: the fold took it at 30.
    files = log("east", 10, 20, 30, 15), log("west", 12, 20, 20, 21), log("north", 50)
    at_20 = series(kubefold.run("replay", *files, "--at", timestamp(20)).stdout, "kueue_admitted_workloads_total")
    assert {name.split('"')[1]: value for name, value in at_20.items()} == {"east": 2, "west": 3}

    refused = kubefold.run("replay", *files, "--at", timestamp(9))
    assert (refused.returncode, refused.stdout) == (2, "")
    assert f"start of the log, which is {timestamp(10)}" in refused.stderr
