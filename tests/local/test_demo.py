"""`kubefold demo`, run as a user runs it."""

import re
import shlex
import signal
import socket

import orjson
import pytest

from streams.local.simulation import Katib, Simulation
from tests.support.folding import series
from tests.support.process import eventually, free_port, scrape


def total(text, name):
    return sum(series(text, name + "{").values())


def test_demo_serves_a_moving_cluster_with_a_past_and_leaves_nothing_behind(kubefold, tmp_path):
    demo = kubefold.start("demo", "--listen", "127.0.0.1:0", env={"TMPDIR": tmp_path})
    eventually(lambda: "kubefold explain" in demo.log() or demo.returncode is not None, timeout=300)
    url = re.search(r"^(http://127.0.0.1:\d+)/$", demo.log(), re.M)[1]

    first = scrape(f"{url}/metrics")  # No retry: the URL is printed only once this works.
    assert total(first, "kueue_admitted_workloads_total") > 300
    health = orjson.loads(scrape(f"{url}/api/v1/live/health"))
    assert health["current"] == health["expected"] >= 15 and not health["problems"]
    suggested = re.findall(r"^  \S*kubefold (.*)", demo.log(), re.M)
    usage, explanation = (kubefold.run(*shlex.split(command)) for command in suggested)
    assert usage.returncode == 0 and "nvidia.com/gpu" in usage.stdout
    assert explanation.returncode == 0 and "Workload vision-" in explanation.stdout
    assert series(scrape(f"{url}/telemetry"))["kubefold_archive_records_total"] > 1000
    eventually(lambda: scrape(f"{url}/metrics") != first)

    assert list(tmp_path.glob("kubefold-demo-*/storage")) and list(tmp_path.glob("kubefold-demo-*/store/manifests/*"))
    demo.signal(signal.SIGINT)
    assert demo.wait() == 0
    assert "Traceback" not in demo.log()
    assert not list(tmp_path.glob("kubefold-demo-*")) and not (kubefold.directory / "data").exists()
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", int(re.search(r"Kafka is at \S+:(\d+)", demo.log())[1])))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_during_start_up_exits_0(kubefold, tmp_path, number):
    demo = kubefold.start("demo", "--listen", "127.0.0.1:0", env={"TMPDIR": tmp_path})
    eventually(lambda: list(tmp_path.glob("kubefold-demo-*/broker.log")), timeout=300, interval=0.02)
    demo.signal(number)
    assert demo.wait() == 0
    assert "Traceback" not in demo.log()
    assert not list(tmp_path.glob("kubefold-demo-*"))


def test_a_second_feed_takes_over_from_one_that_was_killed(pipeline):
    def feed_until(ending):
        # The port is taken, as by a worker on the same machine: a feed needs none.
        with socket.create_server(("127.0.0.1", free_port())) as taken:
            feed = pipeline.start("demo", "--feed-only", "--listen", f"127.0.0.1:{taken.getsockname()[1]}")
            eventually(lambda: "as it happens" in feed.log())
        return ending(feed), pipeline.run("replay").stdout

    _, before = feed_until(lambda feed: feed.kill())
    status, after = feed_until(lambda feed: feed.stop())
    assert status == 0
    assert total(after, "katib_experiments_current") == Katib().experiments
    assert set(series(after, "kubefold_source_gaps_total").values()) <= {0, 1}
    assert total(after, "kubefold_source_gaps_total") > 0
    admitted = [total(each, "kueue_admitted_workloads_total") for each in (before, after)]
    assert admitted[0] <= admitted[1] < 1.5 * admitted[0], "the past is published once"


def test_someone_elses_log_is_left_alone(pipeline):
    pipeline.run("publish", "-", input=next(Simulation([Katib()]).events()).line.decode())
    assert "choose another --topic-prefix" in pipeline.run("demo", "--feed-only", status=2).stderr
    assert 'cluster="demo"' not in pipeline.run("replay").stdout


def test_feed_only_needs_a_broker(kubefold):
    result = kubefold.run("demo", "--feed-only")
    assert result.returncode == 2 and "--feed-only needs --broker" in result.stderr
