"""A simulated clock and API server. Controllers are generators that yield the seconds for which they sleep."""

from collections import deque
from collections.abc import Generator, Iterable, Iterator
from datetime import UTC, datetime
from functools import lru_cache
from heapq import heappop, heappush
from itertools import count
from random import Random
from typing import Any, NamedTuple, Protocol
from uuid import NAMESPACE_URL, UUID, uuid5

import orjson

Object = dict[str, Any]
Process = Generator[float, None, None]

START = 1_767_225_600_000  # 2026-01-01T00:00:00Z
_QUICK_MS = 12 * 60_000
_SLOWEST = 60
_NAME_LETTERS = "bcdfghjklmnpqrstvwxz2456789"


class Event(NamedTuple):
    type: str
    time: int
    body: bytes

    @property
    def object(self) -> Object:
        decoded: Object = orjson.loads(self.body)
        return decoded

    @property
    def line(self) -> bytes:
        return b'{"type":"%b","object":%b}\n' % (self.type.encode(), self.body)


class Activity(Protocol):
    def start(self, simulation: "Simulation") -> None:
        """Create the first objects, and spawn the processes that change them."""


class Simulation:
    def __init__(
        self, activities: Iterable[Activity], *, seed: int = 0, start: int = START, version: int = 0, present: int = 0
    ) -> None:
        """Before the time `present`, work goes at the slow pace of a real cluster: see `slowness`."""
        self.now = start
        self._present = present
        self.version = version  # the latest resourceVersion
        self.random = Random(f"{seed} {start}")
        self._live: dict[str, Object] = {}
        self._written: deque[Event] = deque()
        self._sleeping: list[tuple[int, int, Process]] = []
        self._order = count()
        self._suffixes = count(self.random.getrandbits(24))
        self._field_sets: dict[tuple[str, ...], orjson.Fragment] = {}
        for activity in activities:
            activity.start(self)

    def events(self, until: int | None = None) -> Iterator[Event]:
        """Up to and including the time `until`; without one, for ever."""
        written, sleeping = self._written, self._sleeping
        while True:
            while written:
                yield written.popleft()
            if not sleeping or (until is not None and sleeping[0][0] > until):
                self.now = max(self.now, until or 0)
                return
            self.now, _, process = heappop(sleeping)
            if (seconds := next(process, None)) is not None:
                self.spawn(process, seconds)

    def objects(self) -> Iterator[Object]:
        """Copies of the live objects."""
        return (orjson.loads(orjson.dumps(each)) for each in self._live.values())

    # The rest is for activities.

    def spawn(self, process: Process, after: float = 0) -> Process:
        """Closing the process cancels it."""
        heappush(self._sleeping, (self.now + int(after * 1000), next(self._order), process))
        return process

    def about(self, seconds: float) -> float:
        """A duration with this mean, and a long tail."""
        return seconds * self.random.lognormvariate(-0.18, 0.6)

    @property
    def slowness(self) -> float:
        """Past jobs take hours, so that weeks need few events. Present ones take minutes, so that the page moves."""
        return min(max((self._present - self.now) / _QUICK_MS, 1), _SLOWEST)

    def work(self, seconds: float) -> float:
        """Like `about`, for a duration that is longer in the past."""
        return self.about(seconds) * self.slowness

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def uid(self) -> str:
        return str(UUID(int=self.random.getrandbits(128), version=4))

    def name(self, stem: str) -> str:
        """Like a generated name. The multiplier scrambles the counter, and repeats only after 27^6 names."""
        number = next(self._suffixes) * 239_438_047
        return stem + "-" + "".join([_NAME_LETTERS[number // 27**place % 27] for place in range(6)])

    @property
    def timestamp(self) -> str:
        return _timestamp(self.now // 1000)

    def create(self, api_version: str, kind: str, metadata: Object, *, lasting: bool = False, **parts: Any) -> Object:
        """A `lasting` object has the same uid in every simulation, so that one can take over from another."""
        path = f"{kind}/{metadata.get('namespace', '')}/{metadata['name']}"
        obj = {"apiVersion": api_version, "kind": kind, "metadata": metadata, **parts}
        if lasting:
            applied = {"kubectl.kubernetes.io/last-applied-configuration": orjson.dumps(obj).decode() + "\n"}
            metadata["annotations"] = metadata.get("annotations", {}) | applied
        written = {key: metadata[key] for key in ("annotations", "finalizers", "labels") if key in metadata}
        manager = "kubectl-client-side-apply" if lasting else "manager"
        metadata |= {
            "uid": str(uuid5(NAMESPACE_URL, path)) if lasting else self.uid(),
            "generation": 1,
            "creationTimestamp": self.timestamp,
            "managedFields": [self._managed(obj, manager, {"metadata": written, "spec": parts["spec"]})],
        }
        self._live[metadata["uid"]] = obj
        self._write("ADDED", obj)
        return obj

    def update(self, obj: Object, *, spec: bool = False) -> None:
        """Publish changes made to the object in place; `spec` says that its spec is among them."""
        obj["metadata"]["generation"] += spec
        obj["metadata"]["managedFields"][0]["time"] = self.timestamp
        self._write("MODIFIED", obj)

    def update_status(self, obj: Object, **changes: Any) -> None:
        """None removes a field."""
        status = obj["status"] = {k: v for k, v in (obj.get("status", {}) | changes).items() if v is not None}
        entry = self._managed(obj, "controller", {"status": status}, *status) | {"subresource": "status"}
        obj["metadata"]["managedFields"][1:] = [entry]
        self._write("MODIFIED", obj)

    def delete(self, obj: Object, grace: int = 0) -> None:
        """An object with a finalizer or a grace period is first marked, as it would be."""
        metadata = obj["metadata"]
        if grace or metadata.get("finalizers"):
            metadata["deletionTimestamp"] = _timestamp(self.now // 1000 + grace)
            metadata["deletionGracePeriodSeconds"] = grace
            self._write("MODIFIED", obj)
        del self._live[metadata["uid"]]
        self._write("DELETED", obj)

    def condition(self, type: str, holds: bool, reason: str, message: str = "") -> Object:
        return {
            "type": type,
            "status": str(holds),
            "reason": reason,
            "message": message,
            "lastTransitionTime": self.timestamp,
        }

    def set_condition(self, obj: Object, type: str, holds: bool, reason: str, message: str = "") -> None:
        """For the next `update_status`. A condition keeps its place, and its time unless its status changes."""
        conditions = obj.setdefault("status", {}).setdefault("conditions", [])
        new = self.condition(type, holds, reason, message)
        for index, old in enumerate(conditions):
            if old["type"] == type:
                conditions[index] = old | {"reason": reason, "message": message} if old["status"] == str(holds) else new
                return
        conditions.append(new)

    def _write(self, type: str, obj: Object) -> None:
        self.version += 1
        obj["metadata"]["resourceVersion"] = str(self.version)
        self._written.append(Event(type, self.now, orjson.dumps(obj)))

    def _managed(self, obj: Object, manager: str, fields: Object, *shape: str) -> Object:
        """Nothing reads managedFields but for their bulk, so objects of one shape share the set."""
        key = (obj["kind"], manager, *shape)
        if key not in self._field_sets:
            self._field_sets[key] = orjson.Fragment(orjson.dumps(_field_set(fields)))
        return {
            "manager": manager,
            "operation": "Update",
            "apiVersion": obj["apiVersion"],
            "time": self.timestamp,
            "fieldsType": "FieldsV1",
            "fieldsV1": self._field_sets[key],
        }


def _field_set(value: Any) -> Object:
    return {f"f:{key}": _field_set(each) for key, each in value.items()} if type(value) is dict else {}


@lru_cache(maxsize=4)
def _timestamp(seconds: int) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
