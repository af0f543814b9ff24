"""Ends the series of an owner, such as a queue or a namespace, an hour after it was deleted."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from streams.api.metrics import Labels, Owner
from streams.engine.stores import NEVER, AccumulatingStore, Clock

GRACE_MS = 3_600_000
# A job can outlive its queue, and bring a series back when it ends. So a deletion is remembered for this long.
_MEMORY_MS = 30 * 86_400_000


class Expiry:
    """Each dict of times is in order, since the log's time only rises."""

    def __init__(self, owner: Owner, clock: Clock) -> None:
        self._owner, self._clock = owner, clock
        self._objects: Counter[Labels] = Counter()  # how many define each name
        self._series: dict[Labels, set[tuple[AccumulatingStore, Labels]]] = defaultdict(set)
        self._due: dict[Labels, int] = {}  # when the series go
        self._expired: dict[Labels, int] = {}  # when they went

    def note_series(self, store: AccumulatingStore, labels: Labels) -> None:
        names = store.metric.labels or ()
        name = tuple([labels[names.index(label)] for label in self._owner.labels])
        self._series[name].add((store, labels))
        if self._expired.pop(name, -NEVER) > self._clock.now - _MEMORY_MS:
            self._schedule(name)

    def appear(self, name: Labels) -> None:
        self._objects[name] += 1
        self._due.pop(name, None)
        self._expired.pop(name, None)

    def disappear(self, name: Labels, *, deleted: bool) -> None:
        """An object that is only no longer watched ends nothing."""
        self._objects[name] -= 1
        if not self._objects[name]:
            del self._objects[name]
            if deleted:
                self._schedule(name)
                for store, labels in self._series.get(name, ()):
                    if store.metric.type == "gauge":  # It has no total to lose, and goes when its cause goes.
                        store.forget(labels)

    def expire(self) -> None:
        now = self._clock.now
        while self._due and (first := next(iter(self._due.items())))[1] <= now:
            name, self._expired[name] = first
            del self._due[name]
            for store, labels in self._series.pop(name, ()):
                store.forget(labels)
        while self._expired and (first := next(iter(self._expired.items())))[1] <= now - _MEMORY_MS:
            del self._expired[first[0]]
        self._clock.alarm = min(self._clock.alarm, next(iter(self._due.values()), NEVER))

    def clear(self) -> None:
        self._series, self._due, self._expired = defaultdict(set), {}, {}

    def dump(self) -> Iterator[tuple[Labels, list[int]]]:
        return ((name, [time]) for name, time in (self._expired | self._due).items())

    def load(self, name: Labels, numbers: list[int]) -> None:
        (time,) = numbers
        (self._due if time > self._clock.now else self._expired)[name] = time
        self._clock.alarm = min(self._clock.alarm, time)

    def _schedule(self, name: Labels) -> None:
        self._due[name] = self._clock.now + GRACE_MS
        self._clock.alarm = min(self._clock.alarm, self._due[name])
