"""The faults. Each strikes under load, at a moment when work is unfinished, and then repairs what it broke."""

import os
import signal
import time
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime

from kafka import KafkaConsumer, TopicPartition

from streams.kafka import chunks
from streams.kafka.reader import Reader
from streams.kafka.writer import Message
from streams.sequence.partitions import place_of
from streams.worker.inspection import StoredTables
from tests.chaos.scraper import CLUSTERS
from tests.chaos.world import BALLAST
from tests.support.process import eventually


def kill_worker(world):
    victim = world.chance.choice(world.workers)
    world.wait_for_unfinished_work()
    victim.process.kill()
    killed = time.monotonic()
    world.workers.remove(victim)
    # Fresh numbers are those that include writes which the dead worker never saw.
    time.sleep(1)
    world.wait_until_shown(world.load.expected())
    world.recoveries.append(time.monotonic() - killed)
    _join(world)


def pause_worker(world):
    victim = world.chance.choice(world.workers)
    world.wait_for_unfinished_work()
    world.paused = victim
    victim.process.pause()
    time.sleep(7)
    world.wait_until_shown(world.load.expected())  # Its partitions have another owner now.
    victim.process.resume()
    world.paused = None
    time.sleep(2)


def worker_joins_and_leaves(world):
    world.wait_for_unfinished_work()
    _join(world)
    time.sleep(world.chance.uniform(1, 4))
    leaver = world.chance.choice(world.workers)
    world.wait_for_unfinished_work()
    world.workers.remove(leaver)
    assert leaver.process.stop() == 0


def kill_watcher(world):
    name = world.chance.choice(CLUSTERS)
    world.wait_for_unfinished_work()
    world.watchers[name].kill()
    time.sleep(world.chance.uniform(0, 2))
    world.watchers[name] = world.start_watcher(name)
    time.sleep(2)


def two_watchers(world):
    name = world.chance.choice(CLUSTERS)
    first, second = world.watchers[name], world.start_watcher(name)
    time.sleep(3)
    world.wait_for_unfinished_work()
    first.pause()
    time.sleep(2)
    first.resume()  # It now publishes what the second already has.
    time.sleep(1)
    first.kill()
    world.watchers[name] = second


def kill_broker(world):
    victim = world.chance.choice(world.kafka.brokers)
    world.wait_for_unfinished_work()
    victim.kill()
    time.sleep(world.chance.uniform(1, 6))
    victim.start()

    def all_in_sync():
        with world.pipeline.admin() as admin:
            return all(len(each["isr_nodes"]) == 3 for topic in admin.describe_topics() for each in topic["partitions"])

    eventually(all_in_sync, timeout=120, interval=0.5)


def kill_api_server(world):
    with _forgetting(world):
        world.wait_for_unfinished_work()
        world.cluster.kill_apiserver()
        world.cluster.start_apiserver()
        time.sleep(2)


def forced_410(world):
    name = world.chance.choice(CLUSTERS)

    def gaps():
        found = world.workers[0].series("kubefold_source_gaps_total")
        return sum(value for series, value in found.items() if f'cluster="{name}"' in series)

    before = eventually(lambda: [gaps()])[0]
    with _forgetting(world):
        # An open watch is served from the old cache for some seconds more, and would then resume in the new one.
        world.wait_for_unfinished_work()
        assert world.watchers[name].stop() == 0
        time.sleep(0.5)
        for crd in world.crds:
            world.cluster.force_gone(crd)
        world.watchers[name] = world.start_watcher(name)
        eventually(lambda: gaps() > before)


def kill_in_mid_checkpoint(world):
    """SIGTERM makes a folding process checkpoint. It is killed once the first of the chunks is in Kafka."""
    topic = world.pipeline.layout.changelog("katib")

    def torn():
        with Reader(world.pipeline.connection) as reader:
            values = chunks.Values(reader.latest(topic, BALLAST.partition).items())
        return {name for name in values.names() if " checkpoint " in name and not values.is_complete(name)}

    before = torn()
    for _ in range(10):
        world.add_ballast(1)
        eventually(lambda: sum(world.workers[0].series("katib_trials_current").values()) == world.ballast)
        folding = [pid for worker in world.workers for pid in worker.folding_pids()]
        with _tail(world, topic, BALLAST.partition) as wait_for:
            world.wait_for_unfinished_work()
            _signal(folding, signal.SIGTERM)
            wait_for(lambda message: b" checkpoint " in message.key and message.value)
            _signal(folding, signal.SIGKILL)
        if torn() - before:
            return
    raise AssertionError("no checkpoint was caught half written")


def kill_in_mid_rebuild(world):
    topic, first = world.pipeline.layout.changelog("katib"), min(place_of("katib", name) for name in CLUSTERS)
    before = StoredTables(world.pipeline.connection).last_written().generation
    with _tail(world, topic, first.partition) as wait_for:
        world.wait_for_unfinished_work()
        rebuild = world.pipeline.start("rebuild")
        wait_for(lambda message: message.value and not message.key.startswith(f"{before} ".encode()))
        assert rebuild.kill() == -signal.SIGKILL
    assert StoredTables(world.pipeline.connection).rebuild == before.rebuild, "the rebuild had already finished"
    world.pipeline.run("rebuild")
    time.sleep(2)


def kill_in_mid_trim(world):
    def arguments():
        archive = world.directory / f"archive-{time.time_ns()}.jsonl.gz"
        return "trim", "--before", datetime.now(UTC).isoformat(), "--archive", archive

    world.add_ballast(1)
    with _tail(world, world.pipeline.layout.snapshots, 0) as wait_for:
        world.wait_for_unfinished_work()
        trim = world.pipeline.start(*arguments())
        wait_for(lambda message: message.value)
        time.sleep(world.chance.uniform(0, 0.1))
        assert trim.kill() == -signal.SIGKILL
    world.pipeline.run(*arguments())


def malformed_records(world):
    place = place_of(world.chance.choice(["katib", "kueue"]), world.chance.choice(CLUSTERS))
    values = [world.chance.randbytes(40), b'{"v":1,"type":"ADDED","cluster":7}', b"", None]
    world.wait_for_unfinished_work()
    world.malformed += len(values)
    topic = world.pipeline.layout.events(place.system)
    world.pipeline.write(*(Message(topic, place.partition, b"key", value) for value in values))


FAULTS = (
    kill_worker,
    kill_watcher,
    kill_broker,
    kill_api_server,
    pause_worker,
    worker_joins_and_leaves,
    forced_410,
    two_watchers,
    kill_in_mid_checkpoint,
    kill_in_mid_rebuild,
    kill_in_mid_trim,
    malformed_records,
)


def _join(world):
    """As behind a load balancer, a worker gets scrapes once it has been ready."""
    worker = world.pipeline.worker()
    eventually(worker.metrics, timeout=120)
    world.workers.append(worker)


@contextmanager
def _forgetting(world):
    """The API server will forget what happens from a little before now, so from then on hide no change."""
    world.load.history_is_kept = False
    time.sleep(0.2)
    world.wait_until_shown(world.load.expected())
    time.sleep(1)
    yield


@contextmanager
def _tail(world, topic, partition):
    """Gives a function that returns once a new record of the partition passes a test."""
    with closing(KafkaConsumer(bootstrap_servers=world.kafka.address.split(","))) as consumer:
        wanted = TopicPartition(topic, partition)
        consumer.assign([wanted])
        consumer.seek(wanted, consumer.end_offsets([wanted])[wanted])

        def wait_for(test):
            deadline = time.monotonic() + 60
            while not any(map(test, consumer.poll(timeout_ms=500).get(wanted, ()))):
                assert time.monotonic() < deadline, f"the awaited record never came to {topic}"

        yield wait_for


def _signal(pids, number):
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, number)
