"""Watchers that keep different fields of one kind, in orders that real servers cannot be made to give."""

import copy
import random
from types import SimpleNamespace

import pytest

from streams.exposition.tables import Export, render, table_of
from streams.files.redactor import Redactor
from streams.fold import checkpoint
from streams.fold.shard import Observer
from streams.fold.snapshot import snapshot
from streams.fold.state import State
from streams.history.changes import ObjectHistory
from streams.kafka.layout import Layout
from streams.sequence import codec, records
from streams.watch.channel import Channel
from streams.watch.formats import Binding, Identity, StreamPosition
from streams.watch.stream_writer import Listing, StreamWriter
from tests.support.configs import widget, widget_rules
from tests.support.folding import START, fold

BINDING = Binding(v=1, identity=Identity("", ""), epoch=1)


def metrics(*fields):
    for field in fields:
        yield f"{{name: {field}_total, each: {{type: Transitions, transitions: {{valueFrom: [spec, {field}]}}}}}}"
        yield f"{{name: {field}, each: {{type: Sum, sum: {{valueFrom: [spec, {field}]}}}}}}"


NARROW, WIDE, OTHER = (widget_rules(*metrics(*fields)) for fields in (["size"], ["size", "tier"], ["size", "age"]))


class World:
    """Two Widgets, whose fields all begin at 1, and the log."""

    def __init__(self):
        self.objects, self.history, self.log, self.time = {}, [], [], START
        for name in "ab":
            self.write(name, size=1, tier=1, age=1)

    def write(self, name, **spec):
        obj = widget(name, spec=self.objects.get(name, {}).get("spec", {}) | spec)
        obj["metadata"]["resourceVersion"] = str(len(self.history) + 1)
        self.history.append(("MODIFIED" if name in self.objects else "ADDED", obj))
        self.objects[name] = obj

    def delete(self, name):
        obj = copy.deepcopy(self.objects.pop(name))
        obj["metadata"]["resourceVersion"] = str(len(self.history) + 1)
        self.history.append(("DELETED", obj))

    def run(self, seconds, *watchers):
        for _ in range(seconds // 15):
            self.time += 15_000
            for watcher in watchers:
                watcher.follow().beat().send()

    def state(self, rules):
        state = State(rules.systems, Observer())
        state.fold(self.log)
        return state

    def numbers(self, rules):
        return {name: value for name, value in fold(*self.log, rules=rules).items() if not name.startswith("kubefold")}


class Watcher:
    """Drives a writer as a stream does. Its records reach the log when it sends them."""

    def __init__(self, world, rules):
        self.world, self.unsent = world, []
        (self.kind,) = rules.systems["custom"].kinds
        channel = Channel(
            "", "custom", Layout(), SimpleNamespace(put=lambda message: self.unsent.append(message.value))
        )
        channel.now = lambda: world.time
        self.writer = StreamWriter(channel, StreamPosition(kind=self.kind.id, resource="widgets"), None)
        self.list()

    def list(self):
        listing = Listing(self.writer, BINDING, self.kind, (), len(self.world.history))
        listing.page(self.kind, "example.com/v1", copy.deepcopy([*self.world.objects.values()]))
        listing.end()
        return self

    def follow(self, limit=None):
        for event_type, obj in self.world.history[self.writer.rv :][:limit]:
            self.writer.event(self.kind, event_type, copy.deepcopy(obj), self.writer.rv + 1, 0)
        return self

    def beat(self, state="watching"):
        time = self.world.time
        sources = (self.writer.status(state, time),)
        self.writer.channel.write(records.Heartbeat(v=1, cluster="", system="custom", time=time, sources=sources))
        return self

    def send(self):
        self.world.log += map(codec.decode, self.unsent)
        self.unsent.clear()
        return self


def overlapping(old, new):
    world = World()
    return world, Watcher(world, old).beat().send(), Watcher(world, new).beat().send()


def test_an_update_that_changes_no_kept_field_is_not_logged():
    world = World()
    watcher = Watcher(world, NARROW).beat().send()
    world.write("a", tier=2)
    assert not watcher.follow().unsent
    world.write("a", size=2)
    assert len(watcher.follow().unsent) == 1
    watcher.send()
    assert world.numbers(NARROW) == {"size": 3, "size_total": 1}


@pytest.mark.parametrize("also", [{}, {"size": 5}], ids=["alone", "with an old field"])
def test_a_change_in_a_new_field_counts_though_the_old_watcher_is_quicker(also):
    world, old, new = overlapping(NARROW, WIDE)
    world.write("a", tier=2, **also)
    old.follow().beat().send()
    assert world.numbers(WIDE)["tier"] == 2  # not yet 3, and never the 1 of a Widget without a tier
    new.follow().send()
    found = world.numbers(WIDE)
    assert (found["tier_total"], found["tier"], found.get("size_total")) == (1, 3, 1 if also else None)


def test_a_new_watchers_list_that_the_old_one_has_overtaken_is_made_up_by_its_events():
    world = World()
    old, new = Watcher(world, NARROW).send(), Watcher(world, WIDE)
    world.write("a", size=2)
    world.write("b", tier=2)
    world.write("a", age=2)
    old.follow().beat().send()
    world.write("a", tier=5)
    new.follow().send()
    assert world.numbers(WIDE) == {"size": 3, "size_total": 1, "tier": 7, "tier_total": 1}


@pytest.mark.parametrize("then", ["a heartbeat", "an event", "a list"])
def test_a_version_that_only_the_old_watcher_logs_gets_the_new_fields(then):
    world = World()
    old, new = Watcher(world, OTHER).send(), Watcher(world, WIDE)
    world.write("a", age=2)
    old.follow().send()
    new.follow()
    world.write("b", size=2)
    {"a heartbeat": new.beat, "an event": new.follow, "a list": new.list}[then]().send()
    assert world.numbers(WIDE)["tier"] == 2


def test_a_list_by_the_old_watcher_takes_no_field_away():
    world, old, new = overlapping(NARROW, WIDE)
    world.write("a", tier=2)
    old.list().beat("stopped").send()
    world.write("b", tier=2)
    world.run(15, new)
    assert world.numbers(WIDE) == {"size": 2, "tier": 4, "tier_total": 2}
    assert not fold(*world.log, rules=WIDE, only="kubefold_source_unwatched")


@pytest.mark.parametrize("stops", [True, False], ids=["stopped", "killed"])
@pytest.mark.parametrize("rules", [NARROW, WIDE, OTHER], ids=["common", "old", "new"])
def test_when_an_update_is_rolled_back_the_old_watcher_carries_on(rules, stops):
    world, old, new = overlapping(WIDE, OTHER)
    world.write("a", size=2, tier=2)
    world.run(15, new, old)
    if stops:
        new.beat("stopped").send()
    for size in 3, 2:
        world.write("a", size=size, tier=size)
    world.run(75, old)
    found = world.numbers(rules)
    assert (found["size_total"], found["size"]) == (3, 3)
    assert (found.get("tier_total"), found.get("tier")) == ((3, 3) if rules is WIDE else (None, None))


def test_a_metric_whose_field_is_dropped_is_right_until_the_old_watcher_stops_and_then_goes_whole():
    world, old, new = overlapping(WIDE, NARROW)
    world.write("a", tier=2)
    world.run(1200, new, old)
    assert world.numbers(WIDE) == {"size": 2, "tier": 3, "tier_total": 1}
    old.beat("stopped").send()
    world.write("c", size=1, tier=1)
    world.run(30, new)
    assert world.numbers(WIDE) == {"size": 3, "size_total": 1, "tier_total": 1}


def test_a_watcher_with_fewer_fields_replaces_a_killed_one_though_it_pauses_at_once():
    world = World()
    Watcher(world, WIDE).beat().send()
    world.write("a", size=2)
    new = Watcher(world, NARROW).beat("stopped").send()
    world.time += 3_600_000
    world.write("a", size=3)
    world.run(15, new)
    found = world.numbers(WIDE)
    assert (found["size"], found["size_total"]) == (4, 2)


def test_a_new_watcher_that_stalled_for_long_mends_the_gauges_and_says_since_when_it_counts():
    world, old, new = overlapping(NARROW, WIDE)
    world.write("a", size=2, tier=2)
    world.run(75, old)
    old.list().send()
    assert world.numbers(WIDE)["size"] == 3
    world.run(15, new)
    world.write("b", tier=2)
    world.run(15, old, new)
    assert world.numbers(WIDE) == {"size": 3, "size_total": 1, "tier": 4, "tier_total": 1}
    since = fold(*world.log, rules=WIDE, only='kubefold_field_known_since_timestamp_seconds{field="spec.tier"')
    assert [*since.values()] == [START / 1000 + 90]


def test_a_watcher_that_stalled_gets_back_the_objects_that_changed_only_for_the_other():
    world, old, new = overlapping(OTHER, WIDE)
    world.write("a", age=2)
    world.run(75, old)
    assert world.numbers(WIDE)["tier"] == 1
    world.run(15, new)
    assert world.numbers(WIDE)["tier"] == 2


def test_a_repeat_from_a_watcher_that_has_lost_the_lead_takes_no_object_back():
    world = World()
    old = Watcher(world, NARROW).beat().send()
    for size in 2, 3:
        world.write("a", size=size)
    first, _ = old.follow().unsent
    old.send()
    Watcher(world, OTHER).beat("stopped").send()
    world.log.append(codec.decode(first))
    world.run(30, old)
    assert world.numbers(NARROW) == {"size": 4, "size_total": 2}


@pytest.mark.parametrize("leader_runs", [True, False])
def test_nothing_piles_up_while_a_second_watcher_is_in_trouble(leader_runs):
    world, old, new = overlapping(WIDE, NARROW)
    world.write("a", size=2)
    new.follow()
    for _ in range(100):
        world.time += 15_000
        new.beat("forbidden").send()
        if leader_runs:
            old.beat("forbidden").send()
    (shard,) = world.state(WIDE).shards.values()
    assert sum(map(len, shard.waiting.values())) < 5


def test_the_trouble_of_the_only_watcher_left_is_shown():
    world, _, new = overlapping(WIDE, NARROW)
    for _ in range(30):
        world.time += 15_000
        new.beat("forbidden").send()
        assert fold(*world.log, rules=WIDE, only="kubefold_source_watched")
    (reason,) = fold(*world.log, rules=WIDE, only="kubefold_source_unwatched")
    assert 'reason="forbidden"' in reason


def test_a_long_overlap_leaves_no_list_open_which_would_hold_up_a_trim():
    world, old, new = overlapping(WIDE, NARROW)
    for size in range(5):
        world.write("a", size=size)
        new.list().send()
        world.run(15, new, old)
    (shard,) = world.state(WIDE).shards.values()
    assert not shard.lists


def test_all_that_was_kept_for_a_watcher_goes_when_it_has_long_been_silent():
    world, old, new = overlapping(WIDE, NARROW)
    world.write("a", size=2)
    world.run(15, new)
    world.run(960, old)
    restored = list(snapshot(world.state(WIDE)))
    assert [each.name for each in restored if isinstance(each, records.ObjectRecord)] == ["default/a", "default/b"]


def test_a_published_snapshot_keeps_the_fields_of_the_watcher_that_does_not_lead():
    world, old, _ = overlapping(WIDE, OTHER)
    world.write("a", size=2, tier=2)
    old.follow().send()
    world.log[:] = map(Redactor(OTHER.systems).record, snapshot(world.state(OTHER)))
    (waiting,) = [each for each in world.log if isinstance(each, records.Modified)]
    assert b'"tier":2' in bytes(waiting.object)


def test_the_history_of_an_object_names_the_events_that_were_folded_late():
    world, old, new = overlapping(NARROW, WIDE)
    new.beat("stopped").send()
    world.write("a", size=2)
    world.delete("a")
    world.write("a", size=3)
    world.run(30, old)
    (life,) = ObjectHistory(WIDE.systems, "widget", "a", None).lives(world.log).values()
    assert [(each.type, each.note) for each in life[-3:]] == [("MODIFIED", ""), ("DELETED", ""), ("ADDED", "")]


def test_a_snapshot_says_which_objects_lack_a_field_and_holds_the_records_that_wait():
    world = World()
    old, new = Watcher(world, NARROW).send(), Watcher(world, WIDE)
    world.write("a", size=2)
    old.follow().send()
    new.send()
    world.write("b", size=2)
    old.follow().send()
    world.log[:] = snapshot(world.state(WIDE))

    untiered = "{name: untiered, when: [{path: [spec, tier], exists: false}], each: {type: Count}}"
    assert "untiered" not in world.numbers(widget_rules(*metrics("size"), untiered))
    world.run(75, old)
    assert world.numbers(WIDE)["size_total"] == 2


@pytest.mark.parametrize("seed", range(30))
def test_each_change_counts_once_under_the_old_and_the_new_rules_in_any_order(seed):
    rng = random.Random(seed)
    configs = rng.sample([NARROW, WIDE, OTHER], 2)
    world, *watchers = overlapping(*configs)
    changes = {"size": 0, "tier": 0, "age": 0}
    for step in range(60):
        fields = rng.sample([*changes], rng.randint(1, 2))
        world.write(rng.choice("ab"), **dict.fromkeys(fields, step + 2))
        changes |= {field: changes[field] + 1 for field in fields}
        world.time += 500
        watcher = rng.choice(watchers).follow(rng.randint(0, 5))
        if rng.random() < 0.3:
            watcher.beat()
        if rng.random() < 0.6:
            watcher.send()
        if rng.random() < 0.1:
            world.log += world.log[-rng.randint(1, 6) :]
    world.run(15, *watchers)

    for rules in configs:
        kept = [field for field in changes if f"spec.{field}" in rules.systems["custom"].kinds[0].fields]
        sums = {field: sum(obj["spec"][field] for obj in world.objects.values()) for field in kept}
        assert world.numbers(rules) == sums | {f"{field}_total": changes[field] for field in kept}


def act(rng, world, watchers, actions):
    """One of the watchers does one of these things."""
    watcher = rng.choice(watchers)
    match rng.choice(actions):
        case "follow":
            watcher.follow(rng.randint(0, 5)).send()
        case "list":
            watcher.list()
        case "beat":
            watcher.beat()
        case "fail":
            watcher.beat("unreachable").send()
        case "stall":
            world.run(75, watcher)
        case "repeat":
            world.log += world.log[-rng.randint(1, 6) :]


@pytest.mark.parametrize("seed", range(20))
def test_a_field_that_all_keep_is_exact_whichever_of_three_watchers_stall_and_end(seed):
    rng = random.Random(seed)
    configs = rng.sample([NARROW, WIDE, OTHER], 2)
    world, *watchers = overlapping(*configs)
    watchers.append(Watcher(world, rng.choice(configs)))
    fields = rng.choices(["size", "tier", "age", "noise"], k=50)
    for step, field in enumerate(fields):
        world.write(rng.choice("ab"), **{field: step + 2})
        act(rng, world, watchers, ["follow", "follow", "follow", "beat", "stall", "repeat"])
    world.run(105, rng.choice(watchers))

    size = sum(obj["spec"]["size"] for obj in world.objects.values())
    for rules in configs:
        found = world.numbers(rules)
        assert (found["size"], found["size_total"]) == (size, fields.count("size"))


def ordeal(seed):
    """Two watchers stall, fail and list again, and then one of them ends. Gives the rules of the other."""
    rng = random.Random(seed)
    configs = rng.sample([NARROW, WIDE, OTHER], 2)
    world, *watchers = overlapping(*configs)
    for step in range(40):
        name = rng.choice("abcde")
        if name in world.objects and rng.random() < 0.1:
            world.delete(name)
        else:
            fields = ["size", "tier", "age", "noise"]
            world.write(name, **dict.fromkeys(rng.sample(fields, 1) if name in world.objects else fields, step + 2))
        act(rng, world, watchers, ["follow", "follow", "list", "beat", "fail", "stall"])
    remains = rng.randrange(2)
    watchers[1 - remains].beat(rng.choice(["stopped", "watching"])).send()
    world.run(90, watchers[remains])
    return world, configs[remains]


@pytest.mark.parametrize("seed", range(60))
def test_the_gauges_of_the_watcher_that_remains_come_right_whatever_the_two_went_through(seed):
    world, rules = ordeal(seed)
    found = world.numbers(rules)
    kept = [field for field in ("size", "tier", "age") if f"spec.{field}" in rules.systems["custom"].kinds[0].fields]
    assert [found[field] for field in kept] == [
        sum(obj["spec"][field] for obj in world.objects.values()) for field in kept
    ]


@pytest.mark.parametrize("seed", range(6))
def test_a_snapshot_or_a_checkpoint_at_any_moment_of_an_overlap_changes_nothing(seed):
    world, rules = ordeal(seed)
    log = [*map(codec.encode, world.log)]

    def scrape(state, lines):
        state.fold(map(codec.decode, lines))
        return b"".join(render([table_of(state)], Export()))

    whole, live = scrape(State(rules.systems), log), State(rules.systems, Observer())
    for cut, line in enumerate(log, 1):
        now = scrape(live, [line])
        assert scrape(checkpoint.load(checkpoint.dump(live), rules.systems), log[cut:]) == whole
        if not live.shard("custom", "").lists:
            trimmed = State(rules.systems)
            assert scrape(trimmed, map(codec.encode, snapshot(live))) == now
            assert scrape(trimmed, log[cut:]) == whole
