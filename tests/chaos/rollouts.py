"""Faults that change what runs: another configuration, and a watcher on a machine with a wrong clock."""

import time

from streams.kafka.events import KafkaLog, decode_messages
from streams.sequence.partitions import place_of
from tests.chaos.scraper import CLUSTERS
from tests.support.process import eventually
from tests.support.tools import libfaketime


def rolling_change(world):
    """Everything moves to the other configuration. For a while, old and new watchers and workers run side by side."""
    world.config = world.other_config
    old_watchers, old_workers = world.watchers, list(world.workers)
    world.watchers = {name: world.start_watcher(name) for name in CLUSTERS}
    _overlap(world, [*old_watchers.values(), *world.watchers.values()])
    world.join(len(old_workers))
    world.wait_for_unfinished_work()
    _end(world, old_watchers.values())
    for worker in old_workers:
        world.workers.remove(worker)
        assert worker.process.stop() == 0


def rolled_back_change(world):
    name = world.chance.choice(CLUSTERS)
    new = world.start_watcher(name, world.other_config)
    _overlap(world, [world.watchers[name], new])
    world.wait_for_unfinished_work()
    _end(world, [new])


def clock_jump(world):
    name, clock = world.chance.choice(CLUSTERS), world.directory / "clock"
    place, began = place_of("katib", name), time.time()
    with KafkaLog(world.pipeline.connection, ["katib"]) as log:
        start = log.spans[place].end
    clock.write_text("+0\n")
    settings = {"FAKETIME_TIMESTAMP_FILE": clock, "FAKETIME_NO_CACHE": 1, "FAKETIME_DONT_FAKE_MONOTONIC": 1}
    jumper = world.start_watcher(name, env={"LD_PRELOAD": libfaketime(), **settings})
    _wait_until_watching(jumper)
    assert world.watchers[name].stop() == 0
    clock.write_text(world.chance.choice(["+365d\n", "+10d\n", "-10d\n"]))
    time.sleep(3)
    clock.write_text("+0\n")  # No new connection can be made meanwhile, since the certificates seem to be invalid.
    assert "no answer from Kafka" not in jumper.log()
    world.watchers[name] = world.start_watcher(name)
    _wait_until_watching(world.watchers[name])
    assert jumper.stop() == 0

    with KafkaLog(world.pipeline.connection, ["katib"]) as log:
        times = [each.time / 1000 for batch in log.messages(place, start) for each in decode_messages(place, batch)]
    assert began - 60 < min(times) <= max(times) < time.time() + 2


def _overlap(world, watchers):
    """Each in turn falls behind, so that both shapes move the cursor."""
    for watcher in watchers:
        _wait_until_watching(watcher)
    for watcher in world.chance.sample(watchers, len(watchers)):
        watcher.pause()
        time.sleep(world.chance.uniform(0.5, 1.5))
        watcher.resume()


def _end(world, watchers):
    """After a kill, the watcher that remains waits for 45 s of silence before it brings its own fields back."""
    is_killed = world.has_time and world.chance.random() < 0.25
    for watcher in watchers:
        if is_killed:
            watcher.kill()
        else:
            assert watcher.stop() == 0


def _wait_until_watching(watcher):
    eventually(lambda: "watching experiments" in watcher.log() and "watching workloads" in watcher.log(), timeout=120)
