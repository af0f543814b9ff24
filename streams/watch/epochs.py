"""Which cluster a name stands for, and which of its histories the resourceVersions belong to.

An *epoch* names one history. Ending one has the sequencer ignore all its later records, and take a new list whatever
its cursor says. That mends a restored cluster, and also a log into which another cluster's records were put.
"""

import logging
import threading
from collections.abc import Callable, Collection

from msgspec.structs import replace

from streams.errors import UserError
from streams.sequence import records
from streams.sequence.records import Record
from streams.watch.formats import Binding, Identity
from streams.watch.outbox import Outbox
from streams.watch.positions import Positions

log = logging.getLogger(__name__)


def epochs_of(record: Record) -> Collection[int]:
    """Those that a record claims. 0 stands for one that changes the cluster's objects and is no watcher's."""
    if record.system == "sampled":  # Samples have no cursor, and the next one puts everything right.
        return ()
    match record:
        case records.Event() | records.ListStart():
            return (record.epoch,)
        case records.Heartbeat():
            return {each.epoch for each in record.sources} - {0}
        case records.Snapshot():
            return {0, *(each.first_epoch for each in record.sources)}
        case records.Listed() | records.Unchanged() | records.ListEnd() | records.Malformed():
            return ()
    return (0,)


def name_of(cluster: str) -> str:
    return f"the name {cluster!r}" if cluster else "the cluster without a name"


class ClusterEpoch:
    """One for all streams: a restore that one of them notices has taken the others back in time too."""

    def __init__(
        self,
        positions: Positions,
        identity: Identity,
        outbox: Outbox,
        now: Callable[[], int],
        reread: Callable[[], Positions],
        *,
        rebind: bool,
    ) -> None:
        self._record_of, self._outbox, self._now, self._reread = positions.binding_record, outbox, now, reread
        self._lock = threading.Lock()
        stored = positions.binding()
        # Watchers that first started together each began an epoch.
        epoch = max(positions.epochs(), default=0) or now()
        self._honest = {epoch, *positions.epochs()}  # the epochs that watchers of this cluster have begun
        self.binding = Binding(v=1, identity=identity, epoch=epoch, restores=stored.restores if stored else 0)
        if stored and not stored.identity.matches(identity):
            if not rebind:
                raise UserError(
                    f"in this log, {name_of(positions.cluster)} is another cluster than the one that the kubeconfig "
                    "leads to: check --context, give this one its own --cluster NAME, or pass --rebind if it replaces "
                    "the other"
                )
            log.warning("another cluster takes over this name: the objects of the old one will count as deleted")
            self._begin_epoch(epoch)
        elif stored and not identity.uid:
            self.binding = replace(self.binding, identity=stored.identity)

    def has_ended(self, epoch: int) -> bool:
        return 0 < epoch <= self.binding.restores

    def restored(self, epoch: int, evidence: str) -> None:
        """A stream of `epoch` has found that the cluster went back in time."""
        with self._lock:
            if not self.has_ended(epoch):
                log.warning("the cluster has been restored from a backup (%s): listing everything again", evidence)
                self._begin_epoch(self.binding.epoch)
                self._store()

    def strange_epochs(self, record: Record) -> list[int]:
        """Those of a record in the log that no watcher of this cluster is known to have begun."""
        if type(record) is records.ListStart and self.binding.identity.is_origin(record.origin):
            self._join({record.epoch}, record.restores)
        return [epoch for epoch in epochs_of(record) if self._is_strange(epoch)]

    def end_strange_epochs(self, epochs: Collection[int], system: str) -> None:
        """Asks the positions topic first, so that two watchers never take turns at ending each other's epochs."""
        positions = self._reread()
        stored = positions.binding()
        if stored and not stored.identity.matches(self.binding.identity):
            raise UserError(
                f"in this log, a watcher of another cluster has taken over {name_of(positions.cluster)}: "
                "stop one of the two, or give each its own --cluster NAME"
            )
        self._join(positions.epochs(), stored.restores if stored else 0)
        with self._lock:
            if foreign := [epoch for epoch in epochs if self._is_strange(epoch)]:
                log.warning("%s has records that no watcher of this cluster wrote: listing everything again", system)
                self._begin_epoch(max(self.binding.epoch, *foreign))
                self._store()

    def _is_strange(self, epoch: int) -> bool:
        return epoch not in self._honest and not self.has_ended(epoch)

    def _join(self, epochs: Collection[int], restores: int) -> None:
        """Other watchers of this cluster have begun these epochs, and ended all up to `restores`."""
        with self._lock:
            self._honest.update(epochs)
            binding = self.binding
            self.binding = replace(binding, epoch=max(self._honest), restores=max(binding.restores, restores))
            if self.binding != binding:
                self._store()

    def _begin_epoch(self, ended: int) -> None:
        self.binding = replace(self.binding, epoch=max(self._now(), ended + 1), restores=ended)
        self._honest.add(self.binding.epoch)

    def _store(self) -> None:
        self._outbox.store([self._record_of(self.binding)])
