"""Which cluster a name stands for, and which of its histories the resourceVersions belong to."""

import logging
import threading

from msgspec.structs import replace

from streams.clock import now_ms
from streams.errors import UserError
from streams.watch.formats import Binding, Identity
from streams.watch.outbox import Outbox
from streams.watch.positions import Positions

log = logging.getLogger(__name__)


class ClusterEpoch:
    """One for all streams: a restore that one of them notices has taken the others back in time too."""

    def __init__(self, positions: Positions, identity: Identity, outbox: Outbox, *, rebind: bool) -> None:
        self._positions = positions
        self._outbox = outbox
        self._lock = threading.Lock()
        stored = positions.binding()
        # Watchers that first started together each began an epoch.
        epoch = max(stored.epoch if stored else 0, positions.latest_epoch()) or now_ms()
        self.binding = Binding(v=1, identity=identity, epoch=epoch, restores=stored.restores if stored else 0)
        if stored and not stored.identity.matches(identity):
            if not rebind:
                name = f"the name {positions.cluster!r}" if positions.cluster else "the cluster without a name"
                raise UserError(
                    f"in this log, {name} is another cluster than the one that the kubeconfig leads to: check "
                    "--context, give this one its own --cluster NAME, or pass --rebind if it replaces the other"
                )
            log.warning("another cluster takes over this name: the objects of the old one will count as deleted")
            self._begin_epoch()
        elif stored and not identity.uid:
            self.binding = replace(self.binding, identity=stored.identity)

    def has_ended(self, epoch: int) -> bool:
        return 0 < epoch <= self.binding.restores

    def restored(self, epoch: int, evidence: str) -> None:
        """A stream of `epoch` has found that the cluster went back in time."""
        with self._lock:
            if not self.has_ended(epoch):
                log.warning("the cluster has been restored from a backup (%s): listing everything again", evidence)
                self._begin_epoch()
                self._outbox.store([self._positions.binding_record(self.binding)])

    def _begin_epoch(self) -> None:
        ended = self.binding.epoch
        self.binding = replace(self.binding, epoch=max(now_ms(), ended + 1), restores=ended)
