"""Writers that die, stall or lose writes, against the changelog's format. Kafka cannot be made to do this on cue."""

import random
from types import SimpleNamespace

import pytest
import zstandard

from streams.exposition.tables import Export, render, table_of
from streams.fold.state import State
from streams.kafka import chunks
from streams.kafka.admin import Span
from streams.kafka.events import KafkaLog, decode_messages
from streams.kafka.workers import Generation
from streams.rules import Rules
from streams.sequence import codec
from streams.sequence.partitions import place_of
from streams.sequence.records import Added, Modified
from streams.worker import partition as partitions
from streams.worker.changelog import END, names_in
from streams.worker.partition import Partition
from streams.worker.replica import Changelog, PartitionCopy
from tests.support.katib import FAILED, experiment
from tests.support.streams import ScriptedWatcher

PLACE, GENERATION, RULES = place_of("katib", ""), Generation("rules", "log", 0), Rules()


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
    return [
        SimpleNamespace(offset=offset, timestamp=0, value=codec.encode(record)) for offset, record in enumerate(log)
    ]


def text(table):
    return b"".join(render([table], Export()))


def replayed(messages):
    state = State(RULES.systems)
    state.fold(decode_messages(PLACE, messages))
    return text(table_of(state))


class ListedLog(KafkaLog):
    def __init__(self, messages):
        self.spans, self._messages = {PLACE: Span(0, len(messages))}, messages

    def messages(self, place, start, end=None):
        return [self._messages[start:end]]


def resume(writes, messages, generation=GENERATION, rules=RULES):
    return Partition.resume(PLACE, generation, rules, ListedLog(messages), chunks.Values(writes))


def written_by(writer, messages):
    writer.fold(messages)
    return writer.corrections + writer.totals(0) + writer.checkpoint(0, stopping=True)


@pytest.mark.parametrize("seed", range(20))
def test_whatever_the_writers_do_every_copy_is_right_for_its_offset_and_never_goes_back(seed, messages):
    chance, written = random.Random(seed), []
    changelog, copy = Changelog(), PartitionCopy()
    writers = [resume([], messages)]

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
            writers = [*writers[-2:], resume(written, messages)]  # Its predecessors run on as zombies.
        step(chance.choice(writers), may_tear=True)
    owner = writers[-1]
    while owner.offset < len(messages):
        step(owner, may_tear=False)

    newcomer = PartitionCopy()
    newcomer.catch_up(Changelog(written), GENERATION)
    assert copy.offset == newcomer.offset == len(messages)
    assert text(newcomer.table) == replayed(messages)


def test_a_changelog_keeps_two_checkpoints_and_two_chains_however_long_the_log(messages):
    writer, written = resume([], messages), []
    for message in messages:
        writer.fold([message])
        written += writer.totals(message.offset) + writer.checkpoint(message.offset)
        written += writer.superseded(chunks.Values(written))

    names = names_in(chunks.Values(written), PLACE.partition)
    assert sorted(name.role for name in names if name.step == 0) == ["checkpoint"] * 2 + ["totals"] * 2
    assert resume(written, messages).offset > len(messages) - 15
    assert writer.totals(10**6) + writer.checkpoint(10**6) == [], "an idle partition writes nothing"


def test_changed_rules_share_no_state_and_are_deleted_only_once_nobody_writes_them(messages):
    written = written_by(resume([], messages), messages)

    changed = SimpleNamespace(systems=RULES.systems, digests={"katib": "changed"})
    new = resume(written, messages, GENERATION._replace(rules="other"), changed)

    assert new.offset == 0
    assert new.superseded(chunks.Values(written)) + new.abandoned(chunks.Values(written), 60_000) == []
    assert new.abandoned(chunks.Values(written), 7_200_000) == [*((key, None) for key, _ in written), END]


def test_a_system_resumes_from_its_checkpoint_when_only_anothers_rules_have_changed(messages):
    written = written_by(resume([], messages), messages)

    other = GENERATION._replace(rules="other")
    new = resume(written, messages, other, Rules(local_queues=True))

    assert new.offset == len(messages)
    copy = PartitionCopy()
    copy.catch_up(Changelog(written + new.totals(0)), other)
    assert text(copy.table) == replayed(messages)
    assert all(b" totals " in key for key, _ in new.abandoned(chunks.Values(written), 7_200_000)[:-1])


@pytest.mark.parametrize("content", [b"not zstd", zstandard.compress(b'{"v":1}')])
def test_a_checkpoint_that_cannot_be_loaded_is_deleted_and_the_log_is_folded_again(messages, content):
    written = written_by(resume([], messages), messages)
    spoilt = [(key, content if b" checkpoint " in key else value) for key, value in written]

    again = resume(spoilt, messages)

    assert again.offset == 0
    spoilt += written_by(again, messages)
    assert resume(spoilt, messages).offset == len(messages)
    assert resume(spoilt, messages).corrections == []


@pytest.mark.parametrize("left", [0, 50, 95, 100, 120])
def test_tables_of_records_that_kafka_has_lost_are_withdrawn_and_folded_again(messages, left):
    """The log had 100 records, lost those from 90 on or more, and has `left` now."""
    writer, copy = resume([], messages), PartitionCopy()
    written = written_by(writer, messages[:40]) + written_by(writer, messages[:100])
    copy.catch_up(Changelog(written), GENERATION)
    others = [SimpleNamespace(topic="", offset=each.offset, timestamp=1, value=b"other") for each in messages[90:]]
    log = (messages[:90] + others)[:left]

    again = resume(written, log)
    assert again.offset == (40 if left else 0)
    copy.catch_up(Changelog(written + again.corrections), GENERATION)
    assert (text(copy.table), copy.is_refolding) == (b"", bool(left))

    written += written_by(again, log) if left else again.corrections
    for each in copy, PartitionCopy():
        each.catch_up(Changelog(written), GENERATION)
        assert (each.offset, each.is_refolding) == (left, False)
        assert text(each.table) == replayed(log)
    assert resume(written, log).corrections == []
