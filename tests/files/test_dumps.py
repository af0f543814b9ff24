"""Dumps of several moments: a job that a later one lacks is charged no further."""

import csv
import json

import pytest
from click.testing import CliRunner

from streams.cli.main import kubefold as main
from streams.store.store import Store
from tests.support.kueue import admit, finish, workload

H, DAY = 3600, 86_400


def versioned(obj, rv, **metadata):
    return obj | {"metadata": obj["metadata"] | {"resourceVersion": str(rv), **metadata}}


def running(name, at):
    return admit(workload(name, at=at), "gpu", at=at)


GONE, STAYS, ENDS = (versioned(running(name, 0), rv) for rv, name in enumerate(("gone", "stays", "ends"), 1))
LAST_OF_MONDAY = versioned(finish(running("short", H), at=2 * H), 4)
ENDED, NEW = versioned(finish(ENDS, at=10 * H), 5), versioned(running("new", DAY), 6)
MONDAY, TUESDAY = [GONE, STAYS, ENDS, LAST_OF_MONDAY], [STAYS, ENDED, NEW]
WEDNESDAY = [STAYS, versioned(finish(NEW, at=2 * DAY), 7)]


@pytest.fixture
def dump(tmp_path):
    def write(name, objects):
        (tmp_path / name).write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))
        return tmp_path / name

    return write


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def hours(*source):
    """For each Workload, for how long it is charged; and the exit status."""
    result = run("jobs", *source, "--format", "csv")
    rows = csv.DictReader(result.stdout.splitlines())
    return {row["name"]: float(row["ran"]) / H for row in rows}, run("usage", *source).exit_code


def test_a_job_that_a_later_dump_lacks_counts_up_to_the_last_that_has_it(dump):
    found = hours(dump("b.json", MONDAY), dump("a.json", TUESDAY))

    assert found == ({"gone": 2, "stays": 24, "ends": 10, "short": 1, "new": 0}, 1)


def test_parts_of_one_moment_end_nothing(dump):
    whole = [GONE, STAYS, ENDED, NEW]

    assert hours(dump("a.json", whole[:3]), dump("b.json", whole[1:])) == hours(dump("whole.json", whole))


def test_a_later_dump_may_come_in_parts(dump):
    monday, parts = dump("monday.json", MONDAY), (dump("a.json", TUESDAY[:1]), dump("b.json", TUESDAY[1:]))

    assert hours(monday, *parts) == hours(monday, dump("tuesday.json", TUESDAY))


def test_a_later_dump_of_one_namespace_ends_nothing_in_another(dump):
    elsewhere = versioned(GONE, 1, namespace="elsewhere")
    found, status = hours(dump("a.json", [elsewhere, STAYS, ENDS]), dump("b.json", TUESDAY))

    assert (found["gone"], status) == (24, 0)


def test_dumps_that_are_archived_day_by_day_give_the_same_bill(dump, tmp_path):
    files = [dump(f"{number}.json", each) for number, each in enumerate((MONDAY, TUESDAY, WEDNESDAY))]
    store = "--store", tmp_path / "store"
    for file in files:
        assert run("archive", file, *store).exit_code == 0

    assert hours(*store) == hours(*files) == ({"gone": 2, "stays": 48, "ends": 10, "short": 1, "new": 24}, 1)
    exported = run("export", *store).stdout
    assert exported.count('"ABSENT"') == 1 and Store(str(store[1])).newest().number == 3


def test_jobs_of_one_name_without_uids_are_told_apart_by_their_creation(dump):
    jobs = [finish(running("train", at), at=at + H) for at in (0, 5 * H)]
    for job in jobs:
        job["metadata"] = {key: value for key, value in job["metadata"].items() if key != "uid"}

    rows = csv.DictReader(run("jobs", dump("trace.json", jobs), "--format", "csv").stdout.splitlines())
    assert [row["ran"] for row in rows] == ["3600", "3600"]
