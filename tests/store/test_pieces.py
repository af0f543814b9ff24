"""kubectl's watches, given to a store in several commands."""

import pytest
from click.testing import CliRunner

from streams.cli.main import kubefold as main
from streams.errors import UserError
from streams.store.store import Store
from tests.support.kueue import admit, cluster_queue, finish, with_condition, workload
from tests.support.logfiles import json_lines, watch_events

H = 3600
QUEUE, ONE, TWO = cluster_queue("gpu"), workload("one", at=10), workload("two", at=2 * H)
*WORKLOADS, STOPPED = watch_events(
    ("ADDED", ONE),
    ("MODIFIED", admit(ONE, "gpu", at=H)),
    ("ADDED", TWO),
    ("DELETED", admit(ONE, "gpu", at=H)),
    ("MODIFIED", admit(TWO, "gpu", at=3 * H)),
    ("MODIFIED", finish(admit(TWO, "gpu", at=3 * H), at=20 * H)),
    ("MODIFIED", with_condition(QUEUE, "Active", False, at=21 * H)),
)
QUEUES = [*watch_events(("ADDED", QUEUE)), STOPPED]


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False).stdout


@pytest.fixture
def archive(tmp_path):
    def add(events):
        (file := tmp_path / "watch.json").write_text(json_lines(events))
        run("archive", file, "--store", tmp_path / "store")
        return Store(str(tmp_path / "store"))

    return add


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (QUEUES, WORKLOADS),
        (WORKLOADS, QUEUES),
        ([*WORKLOADS[:2], WORKLOADS[5]], WORKLOADS[2:5]),
        (QUEUES, [WORKLOADS[1] | {"type": "ADDED"}, WORKLOADS[3]]),
    ],
    ids=["workloads after queues", "queues after workloads", "a piece from the middle", "only a deletion"],
)
def test_a_watch_whose_changes_would_count_too_late_is_refused(archive, first, second):
    store = archive(first)
    before = store.newest()
    with pytest.raises(UserError, match="to a new store in one command"):
        archive(second)
    assert store.newest() == before


@pytest.mark.parametrize(
    "pieces",
    [
        (WORKLOADS[:3], WORKLOADS[3:]),
        (WORKLOADS[3:], WORKLOADS[:3]),
        (WORKLOADS[3:], WORKLOADS),
        (WORKLOADS, [WORKLOADS[1] | {"type": "ADDED"}, *WORKLOADS[2:]]),
    ],
    ids=["rotated", "reversed", "the whole after its end", "a second watch"],
)
def test_pieces_of_one_watch_give_the_bill_of_the_whole(archive, pieces):
    *_, store = map(archive, pieces)
    assert run("usage", "--store", store.url).split()[-1] == "18.000"
