"""Takes counts along a `Route`, so that it does not matter whether a count or its link is read first."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import msgspec

from streams.api.metrics import Labels, Route, Row
from streams.engine.expiry import GRACE_MS
from streams.engine.stores import Clock

# A count that waits: its other labels, its own time, whether it has passed a link, and when it stops waiting.
_Waiting = tuple[tuple[str, ...], int, bool, int]


class Router:
    def __init__(self, route: Route, clock: Clock) -> None:
        self._route, self._clock = route, clock
        self._links: dict[str, tuple[str, int]] = {}  # by source: the target, and since when
        self._unlinked: dict[str, tuple[str, int]] = {}  # by source: its last target, and until when that is kept
        self._waiting: dict[str, Counter[_Waiting]] = defaultdict(Counter)  # by the source that has no link

    def count(self, source: str, labels: tuple[str, ...], time: int, times: int = 1) -> list[Row]:
        """The count itself shows that its source existed, so any link will do, even one that was just deleted."""
        link = self._links.get(source) or self._unlinked.get(source)
        if link is None:
            self._waiting[source][labels, time, False, self._deadline()] += times
            return []
        return self._arrive(link[0], labels, time, times)

    def link(self, source: str, target: str, since: int) -> list[Row]:
        """Returns the rows of the counts that waited for it."""
        self._links[source] = target, since
        self._unlinked.pop(source, None)
        rows = []
        for (labels, time, has_passed, _), times in self._waiting.pop(source, Counter()).items():
            if time >= since or not has_passed:
                rows += self._arrive(target, labels, time, times)
        return rows

    def unlink(self, source: str) -> None:
        if link := self._links.pop(source, None):
            self._unlinked[source] = link[0], self._deadline()

    def expire(self) -> list[Row]:
        """Returns the rows of the counts whose link never came."""
        now, rows = self._clock.now, list[Row]()
        self._unlinked = {source: link for source, link in self._unlinked.items() if link[1] > now}
        for source, waiting in list(self._waiting.items()):
            for each in [each for each in waiting if each[3] <= now]:
                times = waiting.pop(each)
                if not self._route.climbs:
                    rows.append((self._route.metric, ("", *each[0]), times))
            if not waiting:
                del self._waiting[source]
        deadlines = [link[1] for link in self._unlinked.values()]
        deadlines += [each[3] for waiting in self._waiting.values() for each in waiting]
        self._clock.alarm = min([self._clock.alarm, *deadlines])
        return rows

    def clear(self) -> None:
        self._unlinked, self._waiting = {}, defaultdict(Counter)

    def dump(self) -> Iterator[tuple[Labels, list[int]]]:
        """The links of live objects are not stored, since they follow from the objects."""
        for source, (target, deadline) in self._unlinked.items():
            yield msgspec.json.encode([source, target]).decode(), [deadline]
        for source, waiting in self._waiting.items():
            for each, times in waiting.items():
                yield msgspec.json.encode([source, each]).decode(), [each[3], times]

    def load(self, text: Labels, numbers: list[int]) -> None:
        if len(numbers) == 1:
            source, target = msgspec.json.decode(str(text), type=tuple[str, str])
            self._unlinked[source] = target, numbers[0]
        else:
            source, each = msgspec.json.decode(str(text), type=tuple[str, _Waiting])
            if len(each[0]) + 1 != len(self._route.metric.labels or ()):
                raise ValueError(f"a stored count does not fit the labels of {self._route.metric.name}")
            self._waiting[source][each] += numbers[1]
        self._clock.alarm = min(self._clock.alarm, numbers[0])

    def _arrive(self, target: str, labels: tuple[str, ...], time: int, times: int) -> list[Row]:
        path: dict[str, None] = {}
        while target:
            if target in path:
                return []  # A cycle is no tree, and nothing is below it.
            path[target] = None
            if not self._route.climbs:
                break
            if (link := self._links.get(target)) is None:
                self._waiting[target][labels, time, True, self._deadline()] += times
                break
            target = link[0] if time >= link[1] else ""
        return [(self._route.metric, (each, *labels), times) for each in path]

    def _deadline(self) -> int:
        """Rounded up to ten minutes, so that `expire` seldom has to look at everything."""
        deadline = -(-(self._clock.now + GRACE_MS) // 600_000) * 600_000
        self._clock.alarm = min(self._clock.alarm, deadline)
        return deadline
