"""The fold of one cluster and system: a sequencer, and the engines that its changes go to."""

from collections import defaultdict
from collections.abc import Iterable
from functools import partial

import msgspec
from msgspec.structs import replace

from streams.api.labels import from_stored
from streams.api.metrics import RuleError
from streams.api.system import System
from streams.engine import health
from streams.engine.engine import Engine
from streams.engine.objects import Transition
from streams.fold import source_health
from streams.sequence import records
from streams.sequence.changes import Change, Gap
from streams.sequence.records import Record
from streams.sequence.sequencer import Sequencer


class Observer:
    """Follows a fold from outside. Override what you need."""

    def sequenced(self, shard: "Shard", item: Change | Gap) -> None:
        """Called for all that the sequencer gives, before the engines have it."""

    def folded(self, shard: "Shard", engine: Engine, transition: Transition) -> None:
        """Called after an engine has applied a change."""


class _Typed(msgspec.Struct, rename="camel", gc=False):
    api_version: object = ""


_decode_typed = msgspec.json.Decoder(_Typed).decode
_RESET_OR_LOAD = frozenset({records.Snapshot, records.Retired, records.Accumulated})


class Shard:
    def __init__(
        self, system: System, cluster: str, observer: Observer | None = None, *, keep_objects: bool = False
    ) -> None:
        self.system, self.cluster, self._observer = system, cluster, observer
        self.sequencer = Sequencer(cluster, system.name, keep_objects=keep_objects)
        observe = partial(observer.folded, self) if observer and type(observer).folded is not Observer.folded else None
        self.engine = Engine(system, self._uids, observe)
        self.engines = {"": self.engine}  # and those of the guests, by `Guest.id`
        self._guests: dict[str, list[Engine]] = defaultdict(list)  # by the id of the host kind
        for guest in system.guests:
            self.engines[guest.id] = Engine(guest.system, self._uids, observe, guest)
            self._guests[guest.host.id].append(self.engines[guest.id])
        self.unadopted: list[records.Accumulated] = []  # from a snapshot, of metrics that these rules lack
        self._engine_time = 0

    @property
    def now(self) -> int:
        return self.sequencer.now

    def apply(self, record: Record, offset: int = 0) -> None:
        changes = self.sequencer.apply(record, offset)
        if self.sequencer.time.now != self._engine_time:
            self.advance()
        for change in changes:
            if self._observer:
                self._observer.sequenced(self, change)
            if type(change) is Change:
                if objects := self.engine.objects.get(change.kind) or self.engine.objects_of(change.kind):
                    objects.apply(change)
                if change.kind in self._guests:
                    self._tell_guests(change)
        if type(record) in _RESET_OR_LOAD and (self.sequencer.restoring or type(record) is records.Retired):
            self._take_totals(record)

    def advance(self) -> None:
        """Bring the engines to the sequencer's time."""
        now = self._engine_time = self.sequencer.time.now
        for engine in self.engines.values():
            engine.advance(now)

    def settle(self) -> None:
        for engine in self.engines.values():
            engine.settle(source_health.rows(self.sequencer, engine))

    def load_totals(self, record: records.Accumulated) -> None:
        engine = self.engines.get(record.guest)
        series = ((labels, list(map(int, numbers))) for labels, numbers in record.series)
        if record.metric.has_free_labels:
            series = ((from_stored(str(labels)), numbers) for labels, numbers in series)
        try:
            if not (engine and engine.series.load(record.metric, series)):
                self.unadopted.append(record)
        except (ValueError, RuleError) as error:
            health.report(ValueError(error).with_traceback(error.__traceback__), f"a stored {record.metric.name!r}")
            self.engine.series.add("Kind.counts", [(health.SET_ASIDE, (self.system.name, ""), 1)])

    def _take_totals(self, record: Record) -> None:
        if isinstance(record, records.Accumulated):
            self.load_totals(record)
            return
        self.unadopted = []
        for engine in self.engines.values():
            engine.series.forget_totals()

    def _tell_guests(self, change: Change) -> None:
        for engine in self._guests[change.kind]:
            objects, guest = engine.objects_of(change.kind), engine.guest
            assert objects and guest
            # A guest's paths are written for one version of the kind, and mean nothing in another.
            is_other = len(guest.host.versions) > 1 and _version(change) not in (None, guest.kind.versions[0])
            objects.apply(replace(change, type="UNWATCHED", counts=False) if is_other else change)

    def _uids(self, kind_id: str) -> Iterable[tuple[str, str]]:
        return ((entry.uid, name) for name, entry in self.sequencer.objects.get(kind_id, {}).items())


def _version(change: Change) -> str | None:
    """None if the change has no object to tell."""
    try:
        return str(_decode_typed(change.object).api_version).rpartition("/")[2] or None
    except (ValueError, RecursionError):
        return None
