"""Which records count: cursors, lists, epochs and files."""

import random
from collections import Counter

import pytest

from streams.sequence.changes import Change
from streams.sequence.records import Added, Deleted, Heartbeat, Modified, Snapshot
from streams.sequence.sequencer import changes
from tests.support.folding import START, added, deleted, fold, modified, seen
from tests.support.katib import FAILED, RUNNING, SUCCEEDED, experiment
from tests.support.streams import ScriptedWatcher


def counts(*events):
    """As {"created": 1, "Running": 2}, over all namespaces."""
    totals = Counter()
    for name, value in fold(*events, only="katib_").items():
        gauge = name.startswith("katib_experiments_current")
        totals[name.split('status="')[1][:-2] if gauge else name.split("_")[2]] += value
    return dict(totals)


def health(*events):
    found = fold(*events, only="kubefold_source_")
    return {name.removeprefix("kubefold_source_").partition("{")[0]: value for name, value in found.items()}


def at(rv, obj):
    obj["metadata"]["resourceVersion"] = str(rv)
    return obj


def test_the_first_list_is_a_baseline_and_later_ones_count():
    watcher = ScriptedWatcher()
    old, running, gone = experiment("old", *SUCCEEDED), experiment("run", *RUNNING), experiment("gone", *RUNNING)
    first = watcher.list(10, [old, running, gone])
    assert counts(*first) == {"Succeeded": 1, "Running": 2}

    second = watcher.list(20, [experiment("run", *FAILED), experiment("new")], [old], gap=True)
    expected = {"Succeeded": 1, "Failed": 1, "Unknown": 1, "failed": 1, "created": 1, "deleted": 1}
    assert counts(*first, *second) == counts(*first, *second, *second) == expected
    assert health(*first, *second, *second)["gaps_total"] == 1


def test_a_list_does_nothing_until_it_is_whole():
    watcher = ScriptedWatcher()
    first = watcher.list(10, [experiment("a", *RUNNING)])
    start, b, c, unchanged, end = watcher.list(20, [experiment("b"), experiment("c")])

    assert counts(*first, start, b, c, unchanged) == {"Running": 1}
    assert counts(*first, start, c, unchanged, end) == {"Running": 1}
    assert counts(*first, start, c, unchanged, end, b, c, unchanged, end) == {"Unknown": 2, "created": 2, "deleted": 1}


def test_a_stalled_watcher_revives_nothing():
    quick, stalled = ScriptedWatcher(), ScriptedWatcher()
    a = experiment("a", *RUNNING)
    log = [*quick.list(10, []), *stalled.list(10, []), quick.event(Added, 11, a), quick.event(Deleted, 12, a)]

    assert counts(*log, stalled.event(Added, 11, a)) == {"created": 1, "deleted": 1}
    assert counts(*log, *stalled.list(11, [a], gap=True)) == {"created": 1, "deleted": 1}


def test_an_event_after_a_lost_one_waits_for_both_to_be_sent_again():
    watcher = ScriptedWatcher()
    baseline = watcher.list(10, [])
    lost, later = watcher.event(Added, 11, experiment("a")), watcher.event(Added, 12, experiment("b"))

    assert counts(*baseline, later) == {}
    assert counts(*baseline, later, lost, later) == {"created": 2, "Unknown": 2}


def test_a_restored_cluster_starts_a_new_epoch_once_though_two_watchers_notice():
    one, two, stalled = ScriptedWatcher(), ScriptedWatcher(epoch=START - 5), ScriptedWatcher()
    a, b = experiment("a", *RUNNING), experiment("b", *RUNNING)
    log = [*one.list(100, [a]), *two.list(100, [a]), *stalled.list(100, [a]), one.event(Added, 101, b)]
    log += [*one.list(50, [a], gap=True, restored=True), one.event(Modified, 51, experiment("a", *SUCCEEDED))]
    log += [*two.list(50, [a], gap=True, restored=True), two.event(Modified, 51, experiment("a", *SUCCEEDED))]
    log += [two.event(Added, 52, experiment("c")), *stalled.list(101, [a, b])]

    assert counts(*log) == {"Succeeded": 1, "Unknown": 1, "created": 2, "deleted": 1, "succeeded": 1}


@pytest.mark.parametrize(("last_state", "later"), [("stopped", 1), ("watching", 60)])
@pytest.mark.parametrize("rv", [200, 50, 0], ids=["moved on", "restored", "absent"])
def test_a_watcher_without_a_position_takes_over_an_old_log_and_shows_the_gap(rv, last_state, later):
    old, new = ScriptedWatcher(), ScriptedWatcher(epoch=START + (15 + later) * 1000)
    log = [*old.list(100, [experiment("a", *RUNNING)]), old.heartbeat(), old.heartbeat(0, state=last_state)]
    new.time = new.epoch
    log += [*new.list(rv, []), new.event(Added, rv + 1, experiment("b"))]

    assert counts(*log) == counts(*log, *log) == {"deleted": 1, "created": 1, "Unknown": 1}
    assert health(*log)["gaps_total"] == 1


def test_publishing_a_trimmed_export_again_undoes_nothing():
    backup = Snapshot(v=1, cluster="", system="katib", time=START)
    assert counts(backup, added(experiment()), backup) == {"created": 1, "Unknown": 1}


def test_leaving_scope_is_no_deletion():
    inside, outside = experiment("a", *RUNNING, namespace="in"), experiment("b", *RUNNING, namespace="out")
    narrow = ScriptedWatcher(scope="in", namespaces=("in",))
    log = [*ScriptedWatcher().list(10, [inside, outside]), *narrow.list(20, [inside, experiment(namespace="in")])]

    assert counts(*log) == {"Running": 1, "Unknown": 1, "created": 1}
    assert [name for name in fold(*log, only="kubefold_source_watched") if 'scope=""' in name] == []


def test_a_wider_scope_counts_what_was_made_meanwhile_only_where_it_was_watched_and_marks_the_gap():
    old, new, outside = (experiment(name, namespace=where) for name, where in [("a", "in"), ("b", "in"), ("c", "out")])
    narrow, wide = ScriptedWatcher(scope="in", namespaces=("in",)), ScriptedWatcher(epoch=START + 600_000)
    wide.time = wide.epoch
    log = [*narrow.list(10, [old]), narrow.heartbeat(), *wide.list(20, [old, new, outside])]

    assert counts(*log) == {"Unknown": 3, "created": 1}
    gaps = [(each.scope, each.since, each.until) for each in changes(log) if type(each) is not Change]
    assert gaps == [("in", narrow.time, wide.time)]


def test_heartbeats_say_how_current_a_source_is():
    watcher = ScriptedWatcher()
    log = [*watcher.list(10, []), watcher.heartbeat(15, rv=12)]
    assert health(*log) == {"current_timestamp_seconds": START / 1000 + 15, "watched": 1, "gaps_total": 0}

    log += [watcher.event(Added, 13, experiment()), watcher.heartbeat(15, state="forbidden")]
    assert counts(*log) == {"created": 1, "Unknown": 1}
    assert health(*log) == {
        "current_timestamp_seconds": START / 1000 + 15,
        "watched": 0,
        "unwatched_reason": 1,
        "gaps_total": 0,
    }
    assert health(*log, Heartbeat(v=1, cluster="", system="katib", time=START + 3_600_000)) == {}


def test_a_heartbeat_after_lost_records_does_not_vouch_for_them():
    watcher = ScriptedWatcher()
    baseline = watcher.list(10, [])
    watcher.event(Added, 11, experiment())
    assert health(*baseline, watcher.heartbeat(15))["current_timestamp_seconds"] == START / 1000


def test_each_cluster_has_its_own_series():
    logs = [ScriptedWatcher(name).list(10, [experiment("a", *RUNNING)]) for name in ("", "east")]
    assert fold(*logs[0], *logs[1], only="katib_") == {
        'katib_experiments_current{namespace="ml",status="Running"}': 1,
        'katib_experiments_current{cluster="east",namespace="ml",status="Running"}': 1,
    }


LIFE = [added(at(1, experiment())), modified(at(2, experiment("tune", *FAILED))), deleted(at(3, experiment()))]
WITHOUT_UID = [(kind, obj | {"metadata": obj["metadata"] | {"uid": ""}}, *rest) for kind, obj, *rest in LIFE]


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        (LIFE * 3, {"created": 1, "failed": 1, "deleted": 1}),
        (WITHOUT_UID * 3, {"created": 1, "failed": 1, "deleted": 1}),
        (LIFE[:2] * 2, {"created": 1, "failed": 1, "Failed": 1}),
        ([seen(experiment("tune", *FAILED))], {"Failed": 1}),
        ([seen(experiment()), seen(experiment("tune", *FAILED))], {"Failed": 1, "failed": 1}),
        ([added(at(1, experiment(uid=uid))) for uid in "aba"], {"created": 2, "deleted": 1, "Unknown": 1}),
    ],
)
def test_in_files_a_repeat_is_known_by_uid_and_version(events, expected):
    assert counts(*events) == expected


@pytest.mark.parametrize("seed", range(25))
def test_any_interleaving_of_watchers_that_repeat_and_relist_counts_each_change_once(seed):
    chance = random.Random(seed)
    history, live, states, expected = [], {}, [{}], Counter()
    for rv in range(11, 91):
        name = chance.choice("abcde")
        if name not in live:
            kind, what, live[name] = Added, "created", at(rv, experiment(name, *RUNNING, uid=f"uid-{rv}"))
        elif len(live[name]["status"]["conditions"]) == 2:
            uid = live[name]["metadata"]["uid"]
            kind, what, live[name] = Modified, "failed", at(rv, experiment(name, *FAILED, uid=uid))
        else:
            kind, what = Deleted, "deleted"
        history.append((kind, rv, live.pop(name) if kind is Deleted else live[name]))
        states.append(dict(live))
        expected[what] += 1
    expected.update(obj["status"]["conditions"][-1]["type"] for obj in live.values())

    # The first watcher misses nothing. The others relist, but only up to where it has got.
    watchers = [ScriptedWatcher(epoch=START + index) for index in range(3)]
    log = [record for watcher in watchers for record in watcher.list(10, [])]
    while watchers[0].cursor < 90:
        watcher = chance.choice(watchers)
        if watcher is not watchers[0] and watcher.cursor < watchers[0].cursor and chance.random() < 0.2:
            rv = chance.randint(watcher.cursor, watchers[0].cursor)
            log += watcher.list(rv, list(states[rv - 10].values()), gap=True)
        elif watcher.cursor < 90:
            log.append(watcher.event(*history[watcher.cursor - 10]))
        if chance.random() < 0.1:
            log += log[-chance.randint(1, 8) :]

    assert counts(*log) == dict(expected)


def test_the_stream_of_changes_says_what_counts():
    watcher = ScriptedWatcher()
    a, b = experiment("a"), experiment("b")
    log = [
        *watcher.list(10, [a]),
        watcher.event(Added, 11, b),
        *watcher.list(20, [experiment("a", uid="new")], gap=True),
    ]
    found = [(each.type, each.name, each.counts) if type(each) is Change else "gap" for each in changes([*log, *log])]
    assert found == [
        ("LISTED", "ml/a", False),
        ("ADDED", "ml/b", True),
        "gap",
        ("VANISHED", "ml/b", True),
        ("VANISHED", "ml/a", True),
        ("LISTED", "ml/a", True),
    ]


def test_a_long_list_survives_a_checkpoint_and_a_snapshot_in_its_middle():
    objects = [experiment(f"e{index}", *RUNNING) for index in range(700)]
    assert counts(*ScriptedWatcher().list(10, objects)) == {"Running": 700}


def test_a_cursor_that_foreign_records_have_moved_is_not_vouched_for():
    ours, foreign = ScriptedWatcher(), ScriptedWatcher(epoch=START - 1)
    log = [*ours.list(10, []), *foreign.list(5000, []), ours.event(Added, 11, experiment()), ours.heartbeat(600)]
    assert health(*log)["current_timestamp_seconds"] == START / 1000


YEAR = 365 * 86_400


def test_a_watchers_clock_that_leaps_a_year_neither_moves_nor_stops_the_time():
    watcher = ScriptedWatcher()
    log = [*watcher.list(10, []), watcher.heartbeat(YEAR), watcher.event(Added, 11, experiment()), watcher.heartbeat(0)]
    assert (counts(*log)["created"], health(*log)["current_timestamp_seconds"]) == (1, START / 1000)
    assert health(*log, watcher.heartbeat(15 - YEAR))["current_timestamp_seconds"] == START / 1000 + 15


def test_a_watcher_that_really_was_away_for_a_year_is_believed_once_time_goes_on():
    watcher = ScriptedWatcher()
    log = [*watcher.list(10, []), watcher.heartbeat(YEAR), watcher.heartbeat(300)]
    assert health(*log)["current_timestamp_seconds"] == START / 1000 + YEAR + 300
