"""Questions about a dump, such as a trace with one finished Workload for each job."""

import json

import pytest
from click.testing import CliRunner

from streams.cli.main import kubefold as main
from tests.support.kueue import EPOCH, admit, finish, workload

H = 3600


def job(name, queued, admitted, ended):
    return finish(admit(workload(name, at=queued), "gpu", at=admitted), at=ended)


@pytest.fixture
def ask(tmp_path):
    def run(items, command):
        (file := tmp_path / "dump.json").write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))
        return CliRunner().invoke(main, [*command.split(), str(file)], catch_exceptions=False).stdout

    return run


def test_a_trace_may_count_from_the_time_zero(ask):
    zero = -int(EPOCH.timestamp())
    trace = [job("first", zero, zero, zero + 2 * H), job("second", zero, zero + H, zero + 25 * H)]
    bill = json.loads(ask(trace, "usage --step day --format json"))
    assert [(row["period"], row["hours"]) for row in bill] == [("1970-01-01", 25), ("1970-01-02", 1)]
    (row,) = json.loads(ask(trace, "waits --step day --format json"))
    assert (row["period"], row["count"], row["max"]) == ("1970-01-01", 2, H)
    assert "held meanwhile by: Workload default/first (1 cpu for 1h)." in ask(trace, "why second")
    assert "second" not in ask(trace, "why first")
    assert ask(trace, "get workloads -o name").count("\n") == 2


def test_get_says_that_a_dump_lacks_the_objects_that_changed_after_the_moment(ask, caplog):
    trace = [job("short", 0, 0, H), job("long", 0, 0, 3 * H)]
    assert "long" in ask(trace, "get workloads") and not caplog.text
    assert "long" not in ask(trace, "get workloads --at 2026-01-01T02:00Z")
    assert "those that changed later may be missing" in caplog.text
