"""Changes in kubectl's output that come too late for a store.

The log's time never runs backwards. So a change that is added behind later ones would count at their time, and one
that has no date of its own, such as a deletion, would be charged until then.
"""

from collections import defaultdict

from streams.clock import timestamp
from streams.errors import UserError
from streams.files.dates import SKEW_MS, is_dated_by_object
from streams.sequence import codec
from streams.sequence.partitions import Place
from streams.sequence.records import Deleted, Modified, ObjectRecord, Record
from streams.store.log import StoredLog, Wanted

_Version = tuple[str, str, int]  # kind, name and resourceVersion
_ANY = -1


class Lateness:
    """Show it all of the records, in their order."""

    def __init__(self, stored: StoredLog) -> None:
        self._stored = stored
        self._ends = {(system, cluster): life.until for system, cluster, life in stored.manifest.lives()}
        self._dates: dict[tuple[str, str, str, str], int] = {}  # of each object's version before
        self._clocks: dict[tuple[str, str], int] = defaultdict(int)  # the newest date in the files so far
        self._versions: dict[tuple[str, str], tuple[int, set[_Version]]] = {}  # those stored since a time

    def check(self, place: Place, record: Record, *, is_stored: bool) -> None:
        shard = record.system, record.cluster
        end = self._ends.get(shard, 0)
        if not (end and is_dated_by_object(record)):
            return
        clock = self._clocks[shard] = max(self._clocks[shard], record.time)
        if record.time + SKEW_MS >= end:
            return
        key = *shard, record.kind, record.name
        # Only a date that an event brings says when the event happened.
        is_dated = type(record) is Modified and record.time > self._dates.get(key, record.time)
        self._dates[key] = record.time
        if is_stored:
            return
        if is_dated and _version(record) not in self._stored_since(place, record):
            raise _too_late("change", record, record.time, end)
        # An object that the store has was still there at the store's end. Of another, nothing says so.
        is_early = type(record) is Deleted and clock + SKEW_MS < end
        if is_early and (record.kind, record.name, _ANY) not in self._stored_since(place, record):
            raise _too_late("deletion", record, clock, end)

    def _stored_since(self, place: Place, record: ObjectRecord) -> set[_Version]:
        """Watches that overlap have the same versions, though not as the same records."""
        key = record.system, record.cluster
        if key not in self._versions or record.time < self._versions[key][0]:
            since = record.time - SKEW_MS
            rows = self._stored.rows(place, self._stored.last_before(place, since), Wanted(cluster=record.cluster))
            found = (codec.decode(text) for _, text in rows)
            versions = {_version(each) for each in found if isinstance(each, ObjectRecord)}
            self._versions[key] = since, versions | {(kind, name, _ANY) for kind, name, _ in versions}
        return self._versions[key][1]


def _too_late(what: str, record: ObjectRecord, time: int, end: int) -> UserError:
    return UserError(
        f"the files and the store overlap in time, so the {what} of {record.name} at {timestamp(time)} "
        f"would count at {timestamp(end)}: give all the files to a new store in one command"
    )


def _version(record: ObjectRecord) -> _Version:
    return record.kind, record.name, record.rv
