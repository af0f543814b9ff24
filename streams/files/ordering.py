"""One order for the records of many files, which depends neither on how they are named nor on how a list is sorted."""

import heapq
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from streams.files.convert import Exported, Items
from streams.files.dates import Dates
from streams.files.dumps import Dumps, Identity
from streams.files.spool import Spool, Ticket
from streams.sequence.records import Added, Deleted, Modified, ObjectRecord, Record, Seen

_Rank = tuple[int, int, bool]


def _rank(record: Record) -> _Rank:
    """Of an event and a list's item for the same version, the event goes first, as it says what happened."""
    return record.time, getattr(record, "rv", 0), type(record) is Seen


class _List:
    """Objects in no order of time, gathered to be sorted."""

    def __init__(self, dates: Dates, spool: Spool) -> None:
        self._dates, self._spool = dates, spool
        self.names: set[tuple[str, str, str]] = set()
        self._items: list[tuple[int, int, str, str, int, Ticket]] = []

    def add(self, record: ObjectRecord) -> None:
        self.names.add((record.system, record.kind, record.name))
        time = self._dates.in_list(record)
        self._items.append((time, record.rv, record.kind, record.name, len(self._items), self._spool.put(record)))

    def has(self, record: ObjectRecord) -> bool:
        return (record.system, record.kind, record.name) in self.names

    def drain(self) -> Iterator[Record]:
        items, self._items, self.names = sorted(self._items, reverse=True), [], set()
        while items:
            yield self._spool.take(items.pop()[-1])


def lists_sorted(documents: Iterable[Sequence[Record]], dates: Dates, spool: Spool, dumps: Dumps) -> Iterator[Record]:
    """One file's records. A watch's events keep their order, and lists are sorted by time.

    Besides what is written as a list, two more things are one: the bare objects at a file's start, up to the first that
    comes again; and ADDED events in a row, since a watch opens with one for each object, in the order of their names.
    """
    gathered = _List(dates, spool)
    # Once this has ended, nothing holds the text of the last list.
    yield from _gathering(documents, gathered, dumps)
    yield from gathered.drain()


def _gathering(documents: Iterable[Sequence[Record]], gathered: _List, dumps: Dumps) -> Iterator[Record]:
    opening = True
    for records in documents:
        if type(records) is Exported:
            yield from gathered.drain()
            yield from records
            continue
        for record in records:
            assert isinstance(record, ObjectRecord)
            if type(record) is Added or (
                type(record) is Seen and (type(records) is Items or (opening and not gathered.has(record)))
            ):
                gathered.add(record)
            else:
                opening = False
                if gathered.names:
                    yield from gathered.drain()
                yield record
        if type(records) is Items and (items := [each for each in records if type(each) is Seen]):
            versions = (
                (Identity(each.cluster, each.system, each.kind, each.name, each.uid), each.rv) for each in items
            )
            dumps.add(versions, max(each.time for each in items))


class _Stream:
    """A file's records, with the next one in view."""

    def __init__(self, head: Record, rest: Iterator[Record]) -> None:
        self.head, self.rest = head, rest
        self.kinds = {getattr(head, "kind", "")}

    def has_older(self, kind: str, rv: int) -> bool:
        return kind in self.kinds and getattr(self.head, "rv", rv) < rv


def merged_by_time(files: Iterable[Iterator[Record]]) -> Iterator[Record]:
    """Each file keeps its order. An event that brings no new date stays right behind the one before it.

    A file that opens in the middle of a watch, as a rotated one does, has no such event to stay behind. It waits for
    the older resourceVersions in the other files.
    """
    heap: list[tuple[_Rank, int, _Stream]] = []
    waiting: dict[str, list[tuple[int, int, _Stream]]] = {}  # by kind; heaps, with the oldest resourceVersion first
    for number, records in enumerate(files):
        if isinstance(head := next(records, None), (Modified, Deleted)):
            heapq.heappush(waiting.setdefault(head.kind, []), (head.rv, number, _Stream(head, records)))
        elif head:
            heapq.heappush(heap, (_rank(head), number, _Stream(head, records)))
    while len(heap) > 1 or waiting:
        for kind, queue in list(waiting.items()):
            while queue and not any(running.has_older(kind, queue[0][0]) for *_, running in heap):
                _, number, stream = heapq.heappop(queue)
                heapq.heappush(heap, (_rank(stream.head), number, stream))
            if not queue:
                del waiting[kind]
        _, number, stream = heapq.heappop(heap)
        yield stream.head
        if head := next(stream.rest, None):
            stream.head = head
            stream.kinds.add(getattr(head, "kind", ""))
            heapq.heappush(heap, (_rank(head), number, stream))
    for *_, stream in heap:
        yield stream.head
        yield from stream.rest


class Export(NamedTuple):
    """A file of records that a log held. Both functions read it from its start."""

    read: Callable[[], Iterable[Record]]
    scan: Callable[[], Iterable[Record]]  # for a look ahead


def exports_in_order(exports: Sequence[Export]) -> Iterator[Record]:
    """For each cluster and system, the file that has its earliest records goes first, whole.

    An export is written partition by partition and is not in the order of time, so several cannot be merged as they
    are read. They are scanned for the time that each covers, and then read.
    """
    if len(exports) == 1:
        yield from exports[0].read()
        return
    turns: dict[tuple[str, str], list[tuple[int, int, int]]] = {}
    for number, export in enumerate(exports):
        for shard, (first, last) in _spans(export.scan()).items():
            heapq.heappush(turns.setdefault(shard, []), (first, last, number))
    while turns:
        *_, number = min(queue[0] for queue in turns.values())
        due = {shard for shard, queue in turns.items() if queue[0][-1] == number}
        yield from (record for record in exports[number].read() if (record.system, record.cluster) in due)
        for shard in due:
            heapq.heappop(turns[shard])
        turns = {shard: queue for shard, queue in turns.items() if queue}


def _spans(records: Iterable[Record]) -> dict[tuple[str, str], tuple[int, int]]:
    """By system and cluster, the first and the latest time. A record that has no time counts for neither."""
    spans: dict[tuple[str, str], tuple[int, int]] = {}
    for record in records:
        first, last = spans.get((record.system, record.cluster), (0, 0))
        spans[record.system, record.cluster] = first or record.time, max(last, record.time)
    return spans
