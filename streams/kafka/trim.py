"""Bounding the log. Nothing is deleted before a snapshot stands for it and the archive has it."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from streams.clock import now_ms
from streams.fold.snapshot import snapshot
from streams.fold.state import State
from streams.kafka.admin import Admin
from streams.kafka.connection import Connection
from streams.kafka.events import Advance, KafkaLog, decode_messages
from streams.kafka.workers import require_same_rules
from streams.kafka.writer import Writer
from streams.rules import Rules
from streams.sequence.partitions import Place
from streams.sequence.records import Malformed, Record

Archive = Callable[[Iterable[Record]], object]
"""Returns once it has stored the records durably."""

# A record that is dated this far in the future was written by a wrong clock, and must not stop all trimming.
_WRONG_CLOCK_MS = 3_600_000


@dataclass
class Cut:
    """Where a partition can be trimmed. Kafka deletes only from the start, so one newer record ends the cut."""

    offset: int
    blocker: Record | None = None  # the newer record, at `offset`
    held_back: Counter[str] = field(default_factory=Counter)  # for each cluster, the older records that follow it
    oldest: int = 0  # the time of the oldest of those


def find_cuts(
    log: KafkaLog,
    before: int,
    ends: Mapping[Place, int] | None = None,
    advance: Advance = int,
    *,
    count_held_back: bool = True,
) -> dict[Place, Cut]:
    """For each partition, how much of it was received before a time. With `ends`, no cut goes past them."""
    cuts, future = {}, max(now_ms(), before) + _WRONG_CLOCK_MS
    for place, span in log.spans.items():
        end = span.end if ends is None else min(span.end, ends.get(place, 0))
        cut = cuts[place] = Cut(span.start, oldest=before)
        for messages in log.messages(place, span.start, end):
            for message, record in zip(messages, decode_messages(place, messages), strict=True):
                if record.time >= before:
                    if not cut.blocker and record.time < future:
                        cut.blocker = record
                elif not cut.blocker:
                    cut.offset = message.offset + 1
                elif type(record) is not Malformed:
                    cut.held_back[record.cluster] += 1
                    cut.oldest = min(cut.oldest, record.time)
            advance(len(messages))
            if cut.blocker and not count_held_back:
                break
    return cuts


def remove_before(
    connection: Connection,
    log: KafkaLog,
    rules: Rules,
    cuts: Mapping[Place, int],
    archive: Archive | None = None,
    advance: Advance = int,
) -> int:
    """Replace the records before these offsets by snapshots, and say how many. If it dies, run it again."""
    # A trim that died, or `rebuild --accept-loss`, can leave a snapshot that is past the partition's start.
    cuts = {place: max(cut, log.origin(place)[0]) for place, cut in cuts.items() if cut > log.spans[place].start}
    if not cuts:
        return 0
    # With the per-LocalQueue counters in the snapshot, turning them on later still gives their whole past.
    widest = replace(rules, local_queues=True)
    with Writer(connection) as writer, Admin(connection) as admin:
        # 1. Snapshots. Until step 3 nobody reads them.
        for place, cut in cuts.items():
            writer.write(log.snapshot_messages(place, cut, _snapshot(log, place, cut, widest, advance)))
        # 2. The archive. It begins with any earlier snapshot, so it can be replayed on its own.
        if archive:
            archive(log.records(cuts))
        # 3. The records, unless a worker with other rules has started meanwhile.
        require_same_rules(connection, rules)
        admin.delete_before(cuts)
        # 4. Earlier snapshots.
        writer.write(message for place, cut in cuts.items() for message in log.snapshot_deletions(place, cut))
    return sum(cut - log.spans[place].start for place, cut in cuts.items())


def _snapshot(log: KafkaLog, place: Place, cut: int, rules: Rules, advance: Advance) -> Iterator[Record]:
    state = State(rules.systems, keep_objects=True)
    state.fold(log.records({place: cut}, advance))
    return snapshot(state)
