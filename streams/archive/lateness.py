"""Changes in kubectl's output that come too late for a store.

The log's time never runs backwards. So a change that is added behind later ones would count at their time, and one
that has no date of its own, such as a deletion, would be charged until then.
"""

from streams.clock import timestamp
from streams.errors import UserError
from streams.files.dates import SKEW_MS, is_dated_by_object
from streams.sequence import codec
from streams.sequence.partitions import Place
from streams.sequence.records import Modified, ObjectRecord, Record
from streams.store.log import StoredLog, Wanted

_Version = tuple[str, str, int]


class Lateness:
    """Show it all of the records, in their order."""

    def __init__(self, stored: StoredLog) -> None:
        self._stored = stored
        self._ends = {(system, cluster): life.until for system, cluster, life in stored.manifest.lives()}
        self._dates: dict[tuple[str, str, str, str], int] = {}  # of each object's version before
        self._versions: dict[tuple[str, str], tuple[int, set[_Version]]] = {}  # those stored since a time

    def check(self, place: Place, record: Record, *, is_stored: bool) -> None:
        end = self._ends.get((record.system, record.cluster), 0)
        if record.time + SKEW_MS >= end or not is_dated_by_object(record):
            return
        key = record.system, record.cluster, record.kind, record.name
        # Only a date that an event brings says when the event happened.
        is_dated = type(record) is Modified and record.time > self._dates.get(key, record.time)
        self._dates[key] = record.time
        if is_dated and not is_stored and _version(record) not in self._stored_since(place, record):
            raise UserError(
                f"the files and the store overlap in time, so the change of {record.name} at {timestamp(record.time)} "
                f"would count at {timestamp(end)}: give all the files to a new store in one command"
            )

    def _stored_since(self, place: Place, record: ObjectRecord) -> set[_Version]:
        """Watches that overlap have the same versions, though not as the same records."""
        key = record.system, record.cluster
        if key not in self._versions or record.time < self._versions[key][0]:
            since = record.time - SKEW_MS
            rows = self._stored.rows(place, self._stored.last_before(place, since), Wanted(cluster=record.cluster))
            found = (codec.decode(text) for _, text in rows)
            self._versions[key] = since, {_version(each) for each in found if isinstance(each, ObjectRecord)}
        return self._versions[key][1]


def _version(record: ObjectRecord) -> _Version:
    return record.kind, record.name, record.rv
