"""What `publish` must not put into a log that watchers write to."""

from collections.abc import Mapping

from streams.errors import UserError
from streams.sequence.records import ListStart, Record
from streams.watch.epochs import epochs_of, name_of
from streams.watch.formats import Identity
from streams.watch.positions import Positions


class Claims:
    """Which cluster the records for each name claim to be of. They are noted first, and checked against Kafka later."""

    def __init__(self) -> None:
        self._origins: dict[tuple[str, int], str] = {}  # by cluster and epoch
        # Only the last of each system decides: a cluster's own log may have had other records before.
        self._last: dict[tuple[str, str], set[int]] = {}

    def note(self, record: Record) -> None:
        if type(record) is ListStart and record.origin:
            self._origins[record.cluster, record.epoch] = record.origin
        if epochs := epochs_of(record):
            self._last[record.cluster, record.system] = set(epochs)

    def check(self, stored: Mapping[bytes, bytes]) -> None:
        """`stored` is the positions topic."""
        for (cluster, _), epochs in self._last.items():
            positions = Positions(cluster, stored)
            binding = positions.binding()
            if binding and not epochs <= positions.epochs() | self._of(cluster, binding.identity):
                raise UserError(
                    f"in this log, {name_of(cluster)} belongs to a watcher, and nothing shows that these records are "
                    "of its cluster: publish them with another --cluster NAME, or another --topic-prefix"
                )

    def _of(self, cluster: str, identity: Identity) -> set[int]:
        return {
            epoch for (name, epoch), origin in self._origins.items() if name == cluster and identity.is_origin(origin)
        }
