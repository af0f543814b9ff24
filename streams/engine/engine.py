"""Turns changes into the series of one set of metrics."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

from streams.api.metrics import Row
from streams.api.system import NOW, AnyKind, Context, Guest, System
from streams.engine import health
from streams.engine.objects import Objects, Transition
from streams.engine.series import SeriesSet

Uids = Callable[[str], Iterable[tuple[str, str]]]
"""Gives the uid and name of each live object of a kind."""


class Engine:
    """Call `advance` when time has passed, give each change to `objects_of` its kind, and `settle` before reading."""

    def __init__(
        self,
        system: System,
        uids: Uids,
        observe: Callable[["Engine", Transition], None] | None = None,
        guest: Guest | None = None,
    ) -> None:
        """With `guest`, it has only that guest's metrics, and knows their kind by the id of its host."""
        self.system, self.guest = system, guest
        self.id = guest.id if guest else ""
        self.series = SeriesSet(system, failure=(health.FAILING, (system.name, ""), 1))
        self.objects: dict[str, Objects | None] = {}  # by kind; None for one that these metrics do not read
        self._uids = uids
        self._observe = partial(observe, self) if observe else None
        self._context = Context(self.series.read, self._find)
        self._clock = self.series.clock
        self._outer_rows: Sequence[Row] = ()

    def advance(self, time: int) -> None:
        self._clock.now = time
        if time >= self._clock.alarm:
            self.series.expire()

    def objects_of(self, kind_id: str) -> Objects | None:
        if kind_id not in self.objects:
            kind = self.guest.kind if self.guest else self.system.kind(kind_id)
            self.objects[kind_id] = None if kind is None else self._new_objects(kind)
        return self.objects[kind_id]

    def settle(self, outer_rows: Iterable[Row]) -> None:
        """Bring gauges and joins up to date. The result does not depend on how often this is called.

        `outer_rows` are those that no object gives, such as the health of the sources.
        """
        rows = [*outer_rows, (NOW, (None, self._clock.now), 1)]
        for objects in filter(None, self.objects.values()):
            objects.settle()
            rows += objects.invalid_rows()
        self.series.replace("Kind.gauges", self._outer_rows, rows)
        self._outer_rows = rows
        self.series.settle()

    def _new_objects(self, kind: AnyKind) -> Objects:
        labels = self.system.name, self.guest.label if self.guest else kind.name
        return Objects(kind, self.series, self._context, health_labels=labels, memo_key=self.id, observe=self._observe)

    def _find(self, kind_id: str, uid: str) -> object:
        objects = self.objects_of(kind_id)
        return objects and objects.find(uid, partial(self._uids, kind_id))
