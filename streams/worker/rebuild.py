"""Recomputing the tables from the log, and comparing them with it."""

from collections.abc import Iterator
from functools import partial

from streams.api.labels import pack
from streams.clock import now_ms
from streams.errors import UserError
from streams.exposition.lines import samples
from streams.exposition.series import Patch, patches
from streams.exposition.tables import EVERYTHING, Table, families, render
from streams.fold.state import State
from streams.kafka.connection import Connection
from streams.kafka.events import Advance, KafkaLog, MissingRecords
from streams.kafka.reader import Reader
from streams.kafka.workers import Generation
from streams.kafka.writer import Message, Writer
from streams.rules import Rules
from streams.sequence.partitions import Place
from streams.sequence.records import FORMAT
from streams.worker import control
from streams.worker.changelog import Write
from streams.worker.parallel import Pool
from streams.worker.partition import Partition
from streams.worker.replica import PartitionCopy, Replica


def rebuild(pool: Pool, rules: Rules, log: KafkaLog, after: int, advance: Advance) -> None:
    """Write a new generation, and only then name it the present one: a rebuild that dies has changed nothing."""
    layout = log.layout
    number = max(after + 1, now_ms())
    identity = control.identity(layout, log.topic_ids)
    generation = control.generation(rules.digest, identity, number)
    with Writer(pool.connection) as writer:
        for place, writes in pool.run(dict.fromkeys(log.spans, partial(_values, generation, rules)), log, advance):
            writer.write(Message(layout.changelog(place.system), place.partition, *write) for write in writes)
        writer.write([control.message(layout, identity), control.message(layout, control.Rebuild(FORMAT, number))])


def _values(generation: Generation, rules: Rules, log: KafkaLog, place: Place, advance: Advance) -> list[Write]:
    partition = Partition.from_log(place, generation, rules, log)
    for messages in log.messages(place, partition.offset):
        partition.fold(messages)
        advance(len(messages))
    return partition.totals(now_ms()) + partition.checkpoint(now_ms())


def accept_loss(connection: Connection) -> list[Place]:
    """Let an empty snapshot stand for records that are gone, and have the watchers list everything again."""
    layout, lost = connection.layout, []
    with KafkaLog(connection) as log, Reader(connection) as reader, Writer(connection) as writer:
        writer.write(Message(layout.positions, 0, key, None) for key in reader.latest(layout.positions))
        for place, span in log.spans.items():
            try:
                log.origin(place)
            except MissingRecords:
                lost.append(place)
                writer.write(log.snapshot_messages(place, span.start, iter(())))
    return lost


def differences(pool: Pool, live: Replica | None, rules: Rules, log: KafkaLog, advance: Advance) -> list[str]:
    """How a fresh replay differs from the live tables, at their own offsets; with no tables, at the log's end."""
    copies = live.partitions if live else dict.fromkeys(log.spans, PartitionCopy())
    found: dict[Place, list[str]] = {}
    replays = {}
    for place, span in log.spans.items():
        copy = copies[place]
        end = copy.offset if live else span.end
        if copy.stopped:
            found[place] = [f"{place}: its fold has stopped: {copy.stopped}"]
        elif copy.is_refolding or (copy.at and not log.continues(place, end, copy.at.last)):
            found[place] = [f"{place}: it was folded from records that Kafka has lost; a worker folds it again"]
        elif end and end < log.origin(place)[0]:
            raise UserError(f"the tables are behind the last trim in {place}: let a worker catch up, then try again")
        else:
            replays[place] = partial(_replayed, rules, end)
    for place, replayed in pool.run(replays, log, advance):
        found[place] = list(_changed_series(copies[place].table, Table(replayed)))
    return [line for place in log.spans for line in found[place]]


def _replayed(rules: Rules, end: int, log: KafkaLog, place: Place, advance: Advance) -> list[Patch]:
    state = State(rules.systems)
    state.fold(log.records({place: end}, advance) if end else ())
    return list(patches(state.changes(everything=True)))


def _changed_series(live: Table, replayed: Table) -> Iterator[str]:
    """A line for each sample that only `live` has (-), that only `replayed` has (+), or whose value differs (~)."""
    if b"".join(render([live], EVERYTHING)) == b"".join(render([replayed], EVERYTHING)):
        return
    before, after = _samples(live), _samples(replayed)
    for key in sorted(before.keys() | after.keys()):
        if key not in after:
            yield "- {} {}".format(*before[key])
        elif key not in before:
            yield "+ {} {}".format(*after[key])
        elif before[key][1] != after[key][1]:
            yield "~ {} {} -> {}".format(*before[key], after[key][1])


def _samples(table: Table) -> dict[tuple[str, str, int], tuple[str, str]]:
    """Each sample's name and labels, and its value. The key does not depend on the order of the labels."""
    return {
        (family.name, pack(form.labels(own)), line): (name + labels, value)
        for family, sections in families([table], EVERYTHING)
        for section in sections
        for own, (form, amount) in section.journal.current().items()
        for line, (name, labels, value) in enumerate(samples(family, form, own, amount))
    }
