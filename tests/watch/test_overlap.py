"""Watchers that keep different fields of one kind, in orders that real servers cannot be made to give."""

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
        state = State(rules.systems, keep_objects=True)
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


@pytest.mark.parametrize("seed", range(6))
def test_a_snapshot_or_a_checkpoint_at_any_moment_of_an_overlap_changes_nothing(seed):
    world, rules = ordeal(seed)
    log = [*map(codec.encode, world.log)]

    def scrape(state, lines):
        state.fold(map(codec.decode, lines))
        return b"".join(render([table_of(state)], Export()))

    whole, live = scrape(State(rules.systems), log), State(rules.systems, keep_objects=True)
    for cut, line in enumerate(log, 1):
        now = scrape(live, [line])
        assert scrape(checkpoint.load(checkpoint.dump(live), rules.systems), log[cut:]) == whole
        trimmed = State(rules.systems)
        assert scrape(trimmed, map(codec.encode, snapshot(live))) == now
        assert scrape(trimmed, log[cut:]) == whole
