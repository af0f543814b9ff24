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
from streams.sequence import codec
from streams.sequence.partitions import place_of
from streams.sequence.records import Restored, Snapshot
from streams.systems.katib import EXPERIMENT
from streams.worker.inspection import StoredTables
from tests.chaos.rollouts import clock_jump, rolled_back_change, rolling_change
from tests.chaos.scraper import CLUSTERS
from tests.chaos.world import BALLAST
from tests.support import katib
from tests.support.kafka import cut_tail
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
    world.join()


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
    world.join()
    time.sleep(world.chance.uniform(1, 4))
    leaver = world.chance.choice(world.workers)
    world.wait_for_unfinished_work()
    world.workers.remove(leaver)
    assert leaver.process.stop() == 0


def hung_fold(world):
    victim = world.chance.choice(world.workers)
    (hung,) = victim.folding_pids()
    world.wait_for_unfinished_work()
    _signal([hung], signal.SIGSTOP)
    eventually(lambda: victim.folding_pids() not in ([hung], []), timeout=30)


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
    _wait_until_in_sync(world)


def kill_api_server(world):
    with _forgetting(world):
        world.wait_for_unfinished_work()
        world.cluster.kill_apiserver()
        world.cluster.start_apiserver()
        time.sleep(2)


def lost_tail(world):
    """A power cut takes all brokers, and with them the last records of one partition."""
    name = world.chance.choice(CLUSTERS)
    place = place_of(world.chance.choice(["katib", "kueue"]), name)
    where, before = (world.pipeline.layout.events(place.system), place.partition), world.gaps(name)
    with _forgetting(world), world.scraper.letting_counters_fall():
        with Reader(world.pipeline.connection) as reader:
            kept = reader.span(*where).end
            eventually(lambda: reader.span(*where).end > kept)
        world.wait_until_shown(world.load.expected())  # so the tables are ahead of what will be left
        world.kafka.stop()
        for broker in world.kafka.brokers:
            cut_tail(broker, *where, kept)
        watcher_too = world.chance.random() < 0.5
        if watcher_too:
            world.watchers[name].kill()
        world.kafka.start()
        _wait_until_in_sync(world)
        if watcher_too:
            # If its stored position is older than the cut, it gets the lost changes again, and there is no gap.
            world.watchers[name] = world.start_watcher(name)
        else:
            eventually(lambda: world.gaps(name) > before, timeout=180)
        world.wait_until_shown(world.load.expected())


def forced_410(world):
    name = world.chance.choice(CLUSTERS)
    before = world.gaps(name)
    with _forgetting(world):
        # An open watch is served from the old cache for some seconds more, and would then resume in the new one.
        world.wait_for_unfinished_work()
        assert world.watchers[name].stop() == 0
        time.sleep(0.5)
        for crd in world.crds:
            world.cluster.force_gone(crd)
        world.watchers[name] = world.start_watcher(name)
        eventually(lambda: world.gaps(name) > before)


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
        rebuild = world.pipeline.start("rebuild", *world.options)
        wait_for(lambda message: message.value and not message.key.startswith(f"{before} ".encode()))
        assert rebuild.kill() == -signal.SIGKILL
    assert StoredTables(world.pipeline.connection).rebuild == before.rebuild, "the rebuild had already finished"
    world.pipeline.run("rebuild", *world.options)
    time.sleep(2)


def kill_in_mid_trim(world):
    def arguments():
        archive = world.directory / f"archive-{time.time_ns()}.jsonl.gz"
        return "trim", "--before", datetime.now(UTC).isoformat(), "--archive", archive, *world.options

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


def poison_record(world):
    """A snapshot of another cluster, beside a watched one, has an object that makes the fold raise."""
    beside = place_of("katib", world.chance.choice(CLUSTERS))
    names = (f"poison-{world.poisoned}-{number}" for number in range(1000))
    cluster = next(name for name in names if place_of("katib", name) == beside)
    header = {"v": 1, "cluster": cluster, "system": "katib", "time": int(time.time() * 1000)}
    body = codec.encode_object(katib.experiment("e", *katib.SUCCEEDED))
    world.wait_for_unfinished_work()
    world.poisoned += 1
    world.pipeline.write(Snapshot(**header), Restored(**header, kind=EXPERIMENT.id, name="ml/e", object=body, memo=[1]))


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
    poison_record,
    hung_fold,
    lost_tail,
    rolling_change,
    rolled_back_change,
    clock_jump,
)


def _wait_until_in_sync(world):
    def all_in_sync():
        with world.pipeline.admin() as admin:
            return all(len(each["isr_nodes"]) == 3 for topic in admin.describe_topics() for each in topic["partitions"])

    eventually(all_in_sync, timeout=120, interval=0.5)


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
