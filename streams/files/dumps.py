"""Objects that one dump has and a later one lacks. A dump shows no deletion, so their work would never end.

Two lists may also be parts of one moment, as pages are. So a dump counts as later than another only if it has a newer
version of one of that one's objects.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from streams.sequence.records import FORMAT, Absent


class Identity(NamedTuple):
    cluster: str
    system: str
    kind: str
    name: str
    uid: str

    @property
    def namespace(self) -> str:
        return self.name.rpartition("/")[0]


class _Dump:
    def __init__(self, time: int) -> None:
        self.time = time
        self.namespaces: dict[str, set[str]] = defaultdict(set)  # by kind
        self.later: set[_Dump] = set()

    def would_have(self, obj: Identity) -> bool:
        """kubectl lists one namespace or all of them."""
        namespaces = self.namespaces.get(obj.kind, ())
        return obj.namespace in namespaces or len(namespaces) > 1


class Dumps:
    def __init__(self) -> None:
        self._sightings: dict[Identity, list[tuple[int, _Dump]]] = defaultdict(list)  # with the resourceVersion
        self._count = 0

    def add(self, versions: Iterable[tuple[Identity, int]], time: int) -> None:
        """`time` is the newest date in the dump."""
        dump = _Dump(time)
        self._count += 1
        for obj, rv in versions:
            self._sightings[obj].append((rv, dump))
            dump.namespaces[obj.kind].add(obj.namespace)

    def absences(self) -> Iterator[Absent]:
        if self._count < 2:
            return
        for sightings in self._sightings.values():
            newest, holder = max(sightings, key=lambda each: (each[0], each[1].time))
            for rv, dump in sightings:
                if rv < newest:
                    dump.later.add(holder)
        for obj, sightings in sorted(self._sightings.items()):
            having = {dump for _, dump in sightings}
            since = max(dump.time for dump in having)
            successors = [{each for each in dump.later if each.would_have(obj)} for dump in having]
            lacking = [each.time for later in successors for each in later - having if each.time >= since]
            if all(successors) and lacking:
                yield Absent(v=FORMAT, time=min(lacking), since=since, **obj._asdict())
