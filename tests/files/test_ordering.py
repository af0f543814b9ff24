"""Files give the same numbers however they are named, sorted or cut up, and whatever one object's date says."""

import json
import random
import tracemalloc
from itertools import permutations

import pytest

from streams.errors import UserError
from streams.exposition.tables import Export, render, table_of
from streams.files import log, spool
from streams.files.convert import Converter
from streams.files.log import read_records, write_records
from streams.fold.state import State
from streams.history.timeline import until
from streams.rules import Rules
from streams.sequence.records import Heartbeat
from tests.support.folding import START, added, deleted, series, to_records
from tests.support.kueue import admit, changed, cluster_queue, finish, local_queue, with_condition, workload
from tests.support.logfiles import json_lines, watch_events

SYSTEMS = Rules().systems
HOUR, DAY = 3600, 86_400
QUEUES = [cluster_queue("gpu"), local_queue("main", "gpu")]


def running(name, at):
    return admit(workload(name, at=at), "gpu", at=at)


def listed(*objects):
    return [{"apiVersion": "v1", "kind": "List", "items": list(objects)}]


@pytest.fixture
def write(tmp_path):
    def write(name, documents):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json_lines(documents))
        return path

    return write


def records(*paths, as_of=None):
    return list(read_records(paths, Converter(SYSTEMS), as_of=as_of and START + as_of * 1000))


def scrape(*paths, at=None, as_of=None):
    state = State(SYSTEMS)
    state.fold(until(records(*paths, as_of=as_of), at and START + at * 1000))
    return b"".join(render([table_of(state)], Export())).decode()


def hours(*paths, **times):
    return sum(series(scrape(*paths, **times), "kubefold_kueue_resource_seconds_total").values()) / HOUR


def test_one_watch_for_each_kind_is_merged_by_time(write):
    job, held = running("a", HOUR), with_condition(QUEUES[0], "Active", False, at=20 * HOUR)
    paths = [
        write("a.json", watch_events(("ADDED", QUEUES[0]), ("MODIFIED", held))),
        write("b.json", watch_events(("ADDED", job), ("DELETED", finish(job, at=2 * HOUR)))),
        write("c.json", watch_events(("ADDED", QUEUES[1]))),
    ]
    for named in permutations(paths):
        assert hours(*named) == 1
        assert sum(series(scrape(*named, at=HOUR + 1), "kueue_cluster_queue_resource_usage").values()) == 1


@pytest.mark.parametrize("form", ["list", "objects", "opening events"])
def test_the_order_of_a_lists_items_does_not_matter(write, caplog, form):
    objects = [*QUEUES, *(running(f"job-{hour}", hour * HOUR) for hour in range(40))]
    shapes = {
        "list": lambda: listed(*objects),
        "objects": lambda: objects,
        "opening events": lambda: [{"type": "ADDED", "object": each} for each in objects],
    }
    scrapes = set()
    for seed in range(3):
        random.Random(seed).shuffle(objects)
        path = write("dump.json", shapes[form]())
        assert (hours(path), hours(path, at=10 * HOUR)) == (sum(range(40)), sum(range(11)))
        scrapes.add(scrape(path))
    assert len(scrapes) == 1
    assert not caplog.messages


def churn(seed):
    """A watch in which jobs start, finish and are deleted, often long after their last date."""
    choose, live, events = random.Random(seed), {}, [("ADDED", each) for each in QUEUES]
    for step in range(1, 80):
        name = f"job-{choose.randrange(6)}"
        if name not in live:
            events.append(("ADDED", live.setdefault(name, running(name, step * HOUR))))
        elif choose.random() < 0.5:
            events.append(("DELETED", live.pop(name)))
        else:
            live[name] = finish(live[name], at=step * HOUR)
            events.append(("MODIFIED", live[name]))
    return watch_events(*events)


@pytest.mark.parametrize("seed", range(10))
def test_a_watch_rotated_anywhere_reads_as_the_whole(write, caplog, monkeypatch, seed):
    monkeypatch.setattr(log, "_MAX_OPEN_FILES", 3)
    events, choose = churn(seed), random.Random(seed)
    cuts = [0, *sorted(choose.sample(range(3, len(events)), 6)), len(events)]
    names = choose.sample("abcdefg", 7)
    pieces = [write(name, events[start:end]) for name, start, end in zip(names, cuts, cuts[1:], strict=False)]
    assert scrape(*pieces) == scrape(write("whole", events))
    assert not caplog.messages


def test_archives_keep_their_order_within_each_cluster_however_they_are_named(tmp_path):
    def part(cluster, *events):
        return list(to_records(events, Rules(), cluster))

    job = running("a", 0)
    east = part("east", added(job, at=10 * HOUR), deleted(job, at=12 * HOUR))
    west = part("west", added(job, at=HOUR), deleted(job, at=2 * HOUR))
    for first, second in permutations([tmp_path / "a.jsonl", tmp_path / "b.jsonl.gz"]):
        for one, other in ([east[0], west[0]], [west[1], east[1]]), ([east[0], west[1]], [west[0], east[1]]):
            write_records(first, one)
            write_records(second, other)
            assert hours(first, second) == hours(second, first) == 3


def night(odd=None, position=0):
    """Ten hours of work, and perhaps another object's event."""
    a, b = running("a", HOUR), running("b", 2 * HOUR)
    events = [("ADDED", each) for each in (*QUEUES, a, b)]
    events += [("MODIFIED", finish(b, at=4 * HOUR)), ("ADDED", running("c", 5 * HOUR))]
    events += [("MODIFIED", finish(a, at=7 * HOUR)), ("ADDED", workload("d", at=7 * HOUR))]
    if odd:
        events.insert(position, odd)
    return events


@pytest.mark.parametrize(
    ("ahead", "positions"),
    [(36 * 365 * DAY, range(9)), (200 * DAY, range(9)), (3 * DAY, range(7)), (12 * HOUR, range(5))],
)
def test_one_wrong_date_in_a_watch_changes_no_total(write, caplog, ahead, positions):
    odd = "ADDED", with_condition(workload("odd"), "QuotaReserved", False, at=ahead)
    assert hours(write("right", watch_events(*night()))) == 10
    for position in positions:
        caplog.clear()
        assert hours(write("wrong", watch_events(*night(odd, position)))) == 10
        assert "Workload default/odd is dated" in caplog.text


def test_an_object_with_a_wrong_date_is_placed_by_its_other_dates(write):
    events = [
        (kind, with_condition(obj, "PodsReady", True, at=3 * DAY) if obj["metadata"]["name"] == "b" else obj)
        for kind, obj in night()
    ]
    assert hours(write("wrong", watch_events(*events))) == 10


@pytest.mark.parametrize(
    ("ahead", "as_of", "total"), [(900 * 365 * DAY, None, 2), (200 * DAY, None, 2), (DAY, 5 * HOUR, 6)]
)
def test_one_wrong_date_in_a_dump_changes_no_total(write, ahead, as_of, total):
    odd = with_condition(workload("odd"), "QuotaReserved", False, at=ahead)
    dump = write("dump", listed(odd, running("a", HOUR), running("b", 3 * HOUR), *QUEUES))
    assert hours(dump, as_of=as_of) == total


def test_a_creation_after_the_objects_own_past_is_wrong(write):
    odd = with_condition(workload("odd", at=200 * DAY), "QuotaReserved", False, at=HOUR)
    assert hours(write("dump", listed(odd, running("a", HOUR), running("b", 3 * HOUR), *QUEUES))) == 2


def test_a_new_job_among_old_queues_is_believed(write, caplog):
    assert hours(write("dump", listed(running("a", 200 * DAY), *QUEUES)), as_of=200 * DAY + HOUR) == 1
    assert records(write("dump", listed(running("a", 200 * DAY), *QUEUES)))[-1].time == START + 200 * DAY * 1000
    assert not caplog.messages


def test_an_object_without_dates_is_not_charged_from_1970(write):
    job = changed(running("a", 0), metadata={"creationTimestamp": None})
    for condition in job["status"]["conditions"]:
        del condition["lastTransitionTime"]
    assert hours(write("dump", listed(job, workload("b", at=HOUR), workload("c", at=3 * HOUR)))) == 2
    assert hours(write("dump", listed(job)), as_of=HOUR) == 0


def test_as_of_ends_a_dump_with_a_heartbeat_and_cannot_be_before_it(write):
    dump = write("dump", listed(running("a", HOUR), *QUEUES))
    assert records(dump, as_of=DAY)[-1] == Heartbeat(v=1, cluster="", system="kueue", time=START + DAY * 1000)
    assert (hours(dump), hours(dump, as_of=4 * HOUR)) == (0, 3)
    with pytest.raises(UserError, match="too early: Workload default/a is dated 2026-01-01T01:00:00Z"):
        records(dump, as_of=60)
    with pytest.raises(UserError, match="is in the future"):
        records(dump, as_of=900 * 365 * DAY)


def test_a_folder_is_read_at_any_depth_without_its_other_files(write, tmp_path, caplog):
    write("gather/kueue/queues.yaml", listed(*QUEUES))
    write("gather/namespaces/default/a.JSON", [running("a", HOUR)])
    write("gather/.cache/b.json", [running("b", HOUR)])
    write("gather/describe.txt", ["Name: a"])
    settings = write("gather/tools/settings.json", [{"colour": "red"}])
    assert hours(tmp_path / "gather", as_of=2 * HOUR) == 1
    assert "skipped 1 files that hold no Kubernetes objects" in caplog.text
    for named in [settings.parent], [tmp_path / "gather", settings]:
        with pytest.raises(UserError, match=r"settings\.json, line 1: expected a Kubernetes object"):
            records(*named)
    settings.write_text(json.dumps(listed(*QUEUES)[0])[:-30])
    with pytest.raises(UserError, match="never ends"):
        records(tmp_path / "gather")
    settings.unlink()
    with pytest.raises(UserError, match="the folder has no file whose name ends in"):
        records(settings.parent)


def test_many_dumps_are_not_all_in_memory(write, monkeypatch):
    monkeypatch.setattr(spool, "MEMORY_BYTES", 1 << 16)
    large = [changed(workload(f"job-{number}"), status={"message": "x" * 10_000}) for number in range(50)]
    paths = [write(f"{day}.json", listed(*large)) for day in range(40)]
    tracemalloc.start()
    count = sum(1 for _ in read_records(paths, Converter(SYSTEMS)))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert count == 2000
    assert peak < sum(path.stat().st_size for path in paths) / 3
