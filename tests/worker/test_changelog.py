"""Writers that die, stall or lose writes, against the changelog's format. Kafka cannot be made to do this on cue."""

import random
from types import SimpleNamespace

import pytest

from streams.exposition.tables import Export, render, table_of
from streams.fold.state import State
from streams.kafka import chunks
from streams.kafka.admin import Span
from streams.rules import Rules
from streams.sequence import codec
from streams.sequence.partitions import place_of
from streams.sequence.records import Added, Modified
from streams.worker import partition as partitions
from streams.worker.changelog import Generation, Name
from streams.worker.partition import Partition
from streams.worker.replica import Changelog, PartitionCopy
from tests.support.katib import FAILED, experiment
from tests.support.streams import ScriptedWatcher

PLACE, GENERATION, SYSTEMS = place_of("katib", ""), Generation("rules", "log", 0), Rules().systems


@pytest.fixture(autouse=True)
def small_values(monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 200)
    monkeypatch.setattr(partitions, "MIN_CHECKPOINT_RECORDS", 10)
    monkeypatch.setattr(partitions, "MIN_CHECKPOINT_MS", 0)
    monkeypatch.setattr(partitions, "MIN_CHAIN_STEPS", 3)
    monkeypatch.setattr(partitions, "LINE_SERIES", 2)


@pytest.fixture(scope="module")
def messages():
    watcher = ScriptedWatcher()
    log = watcher.list(1, [])
    for number in range(150):
        name = f"e{number % 12}"
        obj = experiment(name, *FAILED[: number // 12 % 4], namespace=f"n{number % 12 % 5}")
        log.append(watcher.event(Modified if number >= 12 else Added, number + 2, obj))
    return [SimpleNamespace(offset=offset, value=codec.encode(record)) for offset, record in enumerate(log)]


def text(table):
    return b"".join(render([table], Export()))


def replayed(messages):
    state = State(SYSTEMS)
    state.fold(codec.decode(message.value) for message in messages)
    return text(table_of(state))


def resume(writes, end, generation=GENERATION):
    log = SimpleNamespace(spans={PLACE: Span(0, end)}, origin=lambda place: (0, ()))
    return Partition.resume(PLACE, generation, SYSTEMS, log, chunks.Values(writes))


@pytest.mark.parametrize("seed", range(20))
def test_whatever_the_writers_do_every_copy_is_right_for_its_offset_and_never_goes_back(seed, messages):
    chance, written = random.Random(seed), []
    changelog, copy = Changelog(), PartitionCopy()
    writers = [resume([], len(messages))]

    def step(writer, may_tear):
        writer.fold(messages[max(0, writer.offset - 2) : writer.offset + chance.randint(1, 6)])
        writes = writer.totals(len(written)) + writer.checkpoint(len(written))
        if may_tear and chance.random() < 0.2:
            writes = [write for write in writes if chance.random() < 0.6]
            writer.writes_failed()
        else:
            writes += writer.superseded(chunks.Values([*written, *writes])) if writer is writers[-1] else []
        for write in writes:
            written.append(write)
            changelog.put(*write)
        before = copy.offset
        copy.catch_up(changelog, GENERATION)
        assert copy.offset >= before
        assert text(copy.table) == replayed(messages[: copy.offset])

    while writers[-1].offset < len(messages) - 20:
        if chance.random() < 0.1:
            writers = [*writers[-2:], resume(written, len(messages))]  # Its predecessors run on as zombies.
        step(chance.choice(writers), may_tear=True)
    owner = writers[-1]
    while owner.offset < len(messages):
        step(owner, may_tear=False)

    newcomer = PartitionCopy()
    newcomer.catch_up(Changelog(written), GENERATION)
    assert copy.offset == newcomer.offset == len(messages)
    assert text(newcomer.table) == replayed(messages)


def test_a_changelog_keeps_two_checkpoints_and_two_chains_however_long_the_log(messages):
    writer, written = resume([], len(messages)), []
    for message in messages:
        writer.fold([message])
        written += writer.totals(message.offset) + writer.checkpoint(message.offset)
        written += writer.superseded(chunks.Values(written))

    names = [Name.parse(name) for name in chunks.Values(written).names()]
    assert sorted(name.role for name in names if name.step == 0) == ["checkpoint"] * 2 + ["totals"] * 2
    assert resume(written, len(messages)).offset > len(messages) - 15
    assert writer.totals(10**6) + writer.checkpoint(10**6) == [], "an idle partition writes nothing"


def test_other_rules_share_no_state_and_are_deleted_only_once_nobody_writes_them(messages):
    old = resume([], len(messages))
    old.fold(messages)
    written = old.totals(0) + old.checkpoint(0)

    new = resume(written, len(messages), GENERATION._replace(rules="other"))

    assert new.offset == 0
    assert new.superseded(chunks.Values(written)) + new.abandoned(chunks.Values(written), 60_000) == []
    assert new.abandoned(chunks.Values(written), 7_200_000) == [(key, None) for key, _ in written]
