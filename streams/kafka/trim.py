"""Bounding the log. Nothing is deleted before it is safe in two other places."""

from collections.abc import Callable, Iterable, Mapping

from streams.api.system import System
from streams.fold.snapshot import snapshot
from streams.fold.state import State
from streams.kafka.admin import Admin
from streams.kafka.connection import Connection
from streams.kafka.events import Advance, KafkaLog, decode_messages
from streams.kafka.writer import Writer
from streams.sequence import records
from streams.sequence.partitions import Place

Archive = Callable[[Iterable[records.Record]], object]
"""Returns once it has stored the records durably."""


def trim(
    connection: Connection,
    log: KafkaLog,
    systems: Mapping[str, System],
    before: int,
    archive: Archive,
    advance: Advance,
) -> int:
    """Remove the records received before a time, and say how many. A trim that dies can simply be run again."""
    cuts: dict[Place, int] = {}
    with Writer(connection) as writer, Admin(connection) as admin:
        # 1. Snapshots. Until step 3 nobody reads them.
        for place, span in log.spans.items():
            state, cut = _fold_until(log, place, systems, before, span.end, advance)
            if cut > span.start:
                cuts[place] = cut
                writer.write(log.snapshot_messages(place, cut, snapshot(state)))
        if not cuts:
            return 0
        # 2. The archive. It begins with any earlier snapshot, so it can be replayed on its own.
        archive(log.records(cuts))
        # 3. The records.
        admin.delete_before(cuts)
        # 4. Earlier snapshots.
        writer.write(message for place, cut in cuts.items() for message in log.snapshot_deletions(place, cut))
    return sum(cut - log.spans[place].start for place, cut in cuts.items())


def _fold_until(
    log: KafkaLog, place: Place, systems: Mapping[str, System], before: int, end: int, advance: Advance
) -> tuple[State, int]:
    """The state at the last offset, up to `end`, that has only earlier records before it and splits no list."""
    state = State(systems, keep_objects=True)
    cut, restored = log.origin(place)
    state.fold(restored)
    list_starts: dict[str, int] = {}
    for messages in log.messages(place, cut, end):
        earlier = []
        for message, record in zip(messages, decode_messages(place, messages), strict=True):
            if record.time >= before:
                break
            if type(record) is records.ListStart:
                list_starts.setdefault(record.list, message.offset)
            earlier.append(record)
            cut = message.offset + 1
        state.fold(earlier)
        advance(len(earlier))
        if len(earlier) < len(messages):
            break
    if still_open := [list_starts[name] for shard in state.shards.values() for name in shard.sequencer.lists]:
        return _fold_until(log, place, systems, before, min(still_open), int)
    return state, cut
