"""What the log has of one stream from other watchers, and from this one before it crashed."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from streams.sequence import records
from streams.sequence.records import Record

SILENCE_MS = 45_000  # three heartbeats


class Sighting(NamedTuple):
    """What one record says of one stream."""

    kind: str
    scope: str
    epoch: int
    shape: str
    rv: int
    writes: bool  # it may move the cursor, or replace objects
    alive: bool  # more is to be expected from its watcher


def sightings(record: Record) -> Iterator[Sighting]:
    if isinstance(record, records.Event):
        yield Sighting(record.kind, record.scope, record.epoch, record.shape, record.rv, True, True)
    elif isinstance(record, records.ListStart):
        yield Sighting(record.kind, record.scope, record.epoch, record.shape, record.refreshes or record.rv, True, True)
    elif isinstance(record, records.Heartbeat):
        for each in record.sources:
            if each.rv > each.prev or each.state in ("watching", "stopped"):
                alive = each.state != "stopped"
                yield Sighting(each.kind, each.scope, each.epoch, each.shape, each.rv, each.rv > each.prev, alive)


class Progress(NamedTuple):
    rv: int
    heard: int  # the time of the latest sign of life; 0 once the watcher has stopped


class Others:
    """A *rival* is a watcher of another shape. The objects that it has logged may lack some of our fields."""

    def __init__(self) -> None:
        self.by_shape: dict[str, Progress] = {}

    def note(self, sighting: Sighting, time: int) -> None:
        heard = time if sighting.alive else 0
        if sighting.writes:
            self.add(sighting.shape, sighting.rv, heard)
        elif sighting.shape in self.by_shape:
            self.add(sighting.shape, 0, heard)

    def add(self, shape: str, rv: int, heard: int) -> None:
        self.by_shape[shape] = Progress(max(rv, self.by_shape.get(shape, Progress(0, 0)).rv), heard)

    def reached(self) -> int:
        return max((each.rv for each in self.by_shape.values()), default=0)

    def rivals(self, shape: str) -> dict[str, Progress]:
        return {other: each for other, each in self.by_shape.items() if other != shape}

    def have_left(self, shape: str, rv: int, now: int) -> bool:
        """Whether there have been rivals, all have gone, and a watcher at `rv` has caught up with them."""
        rivals = self.rivals(shape).values()
        return bool(rivals) and all(each.rv <= rv and each.heard < now - SILENCE_MS for each in rivals)

    def forget(self, rivals: Mapping[str, Progress], rv: int) -> None:
        """A list has brought every object as of `rv`. `rivals` is what was known when it began."""
        for shape, progress in rivals.items():
            if progress.rv <= rv and self.by_shape.get(shape) is progress:
                del self.by_shape[shape]

    def outstanding(self, shape: str, rv: int) -> dict[str, int]:
        """What the next start must know, if it resumes from `rv` with this shape."""
        return {other: each.rv for other, each in self.by_shape.items() if other != shape or each.rv > rv}
