"""Watchers that keep different fields of one kind, in orders that real servers cannot be made to give.

Every change of a field that all of them keep counts once. Any other field counts from its `known_since`.
"""

import copy
import random
from types import SimpleNamespace

import pytest

from streams.exposition.tables import Export, render, table_of
from streams.fold import checkpoint
from streams.fold.snapshot import snapshot
from streams.fold.state import State
from streams.kafka.layout import Layout
from streams.sequence import codec, records
from streams.watch.channel import Channel
from streams.watch.formats import Binding, Identity, StreamPosition
from streams.watch.listing import Listing, Refresh
from streams.watch.others import sightings
from streams.watch.stream_writer import StreamWriter, kind_shape
from tests.support.configs import widget, widget_rules
from tests.support.folding import START, fold

BINDING = Binding(v=1, identity=Identity("", ""), epoch=1)
FIELDS = ("size", "tier", "age")


def metrics(*fields):
    for field in fields:
        yield f"{{name: {field}_total, each: {{type: Transitions, transitions: {{valueFrom: [spec, {field}]}}}}}}"
        yield f"{{name: {field}, each: {{type: Sum, sum: {{valueFrom: [spec, {field}]}}}}}}"


NARROW, WIDE, OTHER = (widget_rules(*metrics(*fields)) for fields in (["size"], ["size", "tier"], ["size", "age"]))


class World:
    """Two Widgets, whose fields all begin at 1, and the log."""

    def __init__(self):
        self.objects, self.history, self.log, self.time = {}, [], [], START
        self.changes = []  # the time and the field of each
        for name in "ab":
            self.write(name, size=1, tier=1, age=1)

    def write(self, name, **spec):
        obj = widget(name, spec=self.objects.get(name, {}).get("spec", {}) | spec)
        obj["metadata"]["resourceVersion"] = str(len(self.history) + 1)
        self.changes += [(self.time, field) for field in spec if name in self.objects]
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

    def numbers(self, rules):
        return {name: value for name, value in fold(*self.log, rules=rules).items() if not name.startswith("kubefold")}

    def known_since(self, rules):
        found = fold(*self.log, rules=rules, only="kubefold_field_known_since")
        return {field: since * 1000 for field in FIELDS for name, since in found.items() if f'"spec.{field}"' in name}

    def count(self, field, after=-1):
        return sum(each == field and time > after for time, each in self.changes)

    def sum(self, field):
        return sum(obj["spec"][field] for obj in self.objects.values())


class Watcher:
    """Drives a writer as a reflector does. Its records reach the log when it sends them."""

    def __init__(self, world, rules, after=None):
        """It resumes from where the watcher `after` last sent a heartbeat."""
        self.world, self.rules, self.unsent, self.api_version = world, rules, [], "example.com/v1"
        (self.kind,) = rules.systems["custom"].kinds
        outbox = SimpleNamespace(put=lambda message, _: self.unsent.append(message.value))
        channel = Channel("", "custom", Layout(), outbox, lambda: world.time)
        first = StreamPosition(kind=self.kind.id, resource="widgets"), {}, 0
        self.stored, self._beaten = after.stored if after else first, None
        position, others, self._read = self.stored
        self.writer = StreamWriter(channel, position, None)
        for shape, rv in others.items():
            self.writer.others.add(shape, rv, world.time)
        self._read_others()
        self.follow(0) if after else self.list()

    def list(self, form=Listing):
        listing = form(self.writer, BINDING, self.kind, (), len(self.world.history), self.api_version)
        listing.page(self.kind, self.api_version, copy.deepcopy([*self.world.objects.values()]))
        listing.end()
        return self

    def follow(self, limit=None):
        if self.writer.needs_refresh(kind_shape(self.kind, self.api_version)):
            self.list(Refresh)
        for event_type, obj in self.world.history[self.writer.rv :][:limit]:
            self.writer.event(self.kind, event_type, copy.deepcopy(obj), self.writer.rv + 1, 0)
        return self

    def beat(self, state="watching"):
        time, writer = self.world.time, self.writer
        sources = (writer.status(state, time),)
        writer.channel.write(records.Heartbeat(v=1, cluster="", system="custom", time=time, sources=sources))
        self._beaten = writer.position(), len(self.unsent)
        return self

    def send(self):
        if self.unsent:
            self._read_others()
            if self._beaten:
                position, count = self._beaten
                others = self.writer.others.outstanding(position.shape, position.rv)
                self.stored, self._beaten = (position, others, self._read + count), None
            self.world.log += map(codec.decode, self.unsent)
            self._read = len(self.world.log)
            self.unsent.clear()
        return self

    def refreshes(self):
        return [each for each in self.world.log if getattr(each, "refreshes", 0) and each.shape == self.writer.shape]

    def _read_others(self):
        for record in self.world.log[self._read :]:
            for sighting in sightings(record):
                self.writer.others.note(sighting, record.time)
        self._read = len(self.world.log)


def overlapping(old_rules, new_rules):
    world = World()
    old = Watcher(world, old_rules).beat().send()
    return world, old, Watcher(world, new_rules, old).beat().send()


def kept(rules):
    return [field for field in FIELDS if f"spec.{field}" in rules.systems["custom"].kinds[0].fields]


def test_an_update_that_changes_no_kept_field_is_not_logged():
    world = World()
    watcher = Watcher(world, NARROW).beat().send()
    world.write("a", tier=2)
    assert not watcher.follow().unsent
    world.write("a", size=2)
    assert len(watcher.follow().unsent) == 1
    watcher.send()
    assert world.numbers(NARROW) == {"size": 3, "size_total": 1}


def test_a_watcher_with_new_fields_hides_no_change_that_the_old_one_has_yet_to_log():
    world = World()
    old = Watcher(world, NARROW).beat().send()
    for size in 2, 1, 3:
        world.write("a", size=size)
    Watcher(world, WIDE, old).send()
    old.follow().send()
    assert world.numbers(NARROW) == {"size": 4, "size_total": 3}


def test_after_a_clean_stop_one_refresh_makes_a_new_field_known_at_once_and_without_a_gap():
    world = World()
    old = Watcher(world, NARROW).beat("stopped").send()
    world.write("a", size=2, tier=5)
    world.time += 5000
    new = Watcher(world, WIDE, old).follow().send()
    world.write("b", tier=2)
    world.run(120, new)

    assert world.numbers(WIDE) == {"size": 3, "size_total": 1, "tier": 7, "tier_total": 1}
    assert world.known_since(WIDE) == {"size": START, "tier": START + 5000}
    assert len(new.refreshes()) == 1
    assert [*fold(*world.log, rules=WIDE, only="kubefold_source_gaps").values()] == [0]


@pytest.mark.parametrize(("state", "seconds"), [("stopped", 30), ("watching", 60)], ids=["stopped", "killed"])
def test_a_new_field_is_known_from_the_end_of_the_overlap(state, seconds):
    world, old, new = overlapping(NARROW, WIDE)
    world.write("a", size=2, tier=2)
    world.run(120, old, new)
    assert "tier" not in world.known_since(WIDE)
    old.beat(state).send()
    ended = world.time
    world.run(seconds, new)
    world.write("b", tier=5)
    world.run(120, new)

    assert world.numbers(WIDE) == {"size": 3, "size_total": 1, "tier": 7, "tier_total": 1}
    assert world.known_since(WIDE) == {"size": START, "tier": ended + seconds * 1000}
    assert len(new.refreshes()) == 2


def test_the_last_refresh_waits_until_the_watcher_has_caught_up():
    world, old, new = overlapping(NARROW, WIDE)
    world.write("a", size=2, tier=2)
    old.follow().beat("stopped").send()
    new.beat().send().follow(0).send()
    assert len(new.refreshes()) == 1
    world.run(30, new)
    assert (len(new.refreshes()), world.numbers(WIDE)["tier"]) == (2, 3)


def test_a_rollback_brings_the_old_fields_back_even_if_nothing_changed_meanwhile():
    world, old, new = overlapping(WIDE, OTHER)
    new.beat("stopped").send()
    world.run(30, old)
    assert world.numbers(WIDE) == {"size": 2, "tier": 2}
    assert [*world.known_since(WIDE)] == ["size", "tier"]


def test_a_refresh_that_is_owed_outlives_a_crash():
    world, old, new = overlapping(NARROW, WIDE)
    world.write("a", size=2, tier=2)
    world.run(15, old, new)
    world.run(60, Watcher(world, WIDE, new))
    assert world.numbers(WIDE)["tier"] == 3


def test_a_list_sends_no_mere_name_of_an_object_that_a_rival_has_logged():
    world = World()
    ours = Watcher(world, WIDE).beat().send()
    rival = Watcher(world, NARROW, ours)
    world.write("a", size=2)
    world.run(15, rival, ours)
    ours.list().send()
    assert world.numbers(WIDE)["tier"] == 2


def test_another_served_version_has_the_objects_read_again():
    world = World()
    watcher = Watcher(world, NARROW).beat().send()
    watcher.api_version = "example.com/v2"
    world.run(30, watcher)
    assert len(watcher.refreshes()) == 1
    assert world.numbers(NARROW) == {"size": 2}


def ordeal(seed, actions, *, churn=False):
    """Watchers of any shape come, lag, stall, repeat themselves and end. Gives the one that remains."""
    rng, world = random.Random(seed), World()
    watchers = [Watcher(world, rng.choice([NARROW, WIDE, OTHER])).beat().send()]
    for step in range(50):
        world.time += 500
        name, fields = rng.choice("abcde" if churn else "ab"), [*FIELDS, "noise"]
        if churn and name in world.objects and rng.random() < 0.1:
            world.delete(name)
        else:
            world.write(name, **dict.fromkeys(rng.sample(fields, 2) if name in world.objects else fields, step + 2))
        world.time += 500
        watcher = rng.choice(watchers)
        match rng.choice(actions):
            case "follow":
                watcher.follow(rng.randint(0, 5))
            case "send":
                watcher.follow(rng.randint(0, 5)).send()
            case "beat":
                watcher.beat().send()
            case "list":
                watcher.list()
            case "stall":
                world.run(75, watcher)
            case "repeat":
                world.log += world.log[-rng.randint(1, 6) :]
            case "start" if len(watchers) < 3:
                watchers.append(Watcher(world, rng.choice([NARROW, WIDE, OTHER]), watcher))
            case "end" if len(watchers) > 1:
                watchers.remove(watcher)
                if rng.random() < 0.5:
                    watcher.beat("stopped").send()
    last = rng.choice(watchers)
    world.run(90, last)
    for name in world.objects:
        world.write(name, **dict.fromkeys(FIELDS, 100))
    world.run(15, last)
    return world, last


WITHOUT_GAPS = ["follow", "send", "send", "beat", "stall", "repeat", "start", "start", "end"]


@pytest.mark.parametrize("seed", range(40))
def test_in_any_order_a_common_field_counts_once_and_any_other_from_when_it_is_said_to_be_known(seed):
    world, last = ordeal(seed, WITHOUT_GAPS)

    for rules in NARROW, WIDE, OTHER:
        found = world.numbers(rules)
        assert (found["size"], found["size_total"]) == (world.sum("size"), world.count("size"))
    found, known_since = world.numbers(last.rules), world.known_since(last.rules)
    for field in kept(last.rules):
        assert found[field] == world.sum(field)
        assert world.count(field, after=known_since[field]) <= found[f"{field}_total"] <= world.count(field)


@pytest.mark.parametrize("seed", range(40))
def test_the_gauges_of_the_watcher_that_remains_come_right_whatever_lists_and_deletions_there_were(seed):
    world, last = ordeal(seed, [*WITHOUT_GAPS, "list"], churn=True)
    # Without the last writes, which would have put any object right.
    del world.log[-len(world.objects) - 1 :]
    found, before = world.numbers(last.rules), {}
    for event_type, obj in world.history[: -len(world.objects)]:
        before[obj["metadata"]["name"]] = obj["spec"] if event_type != "DELETED" else dict.fromkeys(FIELDS, 0)

    assert [*world.known_since(last.rules)] == kept(last.rules)
    for field in kept(last.rules):
        assert found[field] == sum(spec[field] for spec in before.values())


@pytest.mark.parametrize("seed", range(2))
def test_a_snapshot_or_a_checkpoint_at_any_moment_of_an_overlap_changes_nothing(seed):
    world, last = ordeal(seed, [*WITHOUT_GAPS, "list"], churn=True)
    systems, log = last.rules.systems, [*map(codec.encode, world.log)]

    def scrape(state, lines):
        state.fold(map(codec.decode, lines))
        return b"".join(render([table_of(state)], Export()))

    whole, live = scrape(State(systems), log), State(systems, keep_objects=True)
    for cut, line in enumerate(log, 1):
        now = scrape(live, [line])
        assert scrape(checkpoint.load(checkpoint.dump(live), systems), log[cut:]) == whole
        if not live.shard("custom", "").sequencer.lists:
            trimmed = State(systems)
            assert scrape(trimmed, map(codec.encode, snapshot(live))) == now
            assert scrape(trimmed, log[cut:]) == whole
