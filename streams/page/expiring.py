"""A cache that forgets by age and by size."""

from collections import OrderedDict
from collections.abc import Hashable
from time import monotonic
from typing import Generic, TypeVar

V = TypeVar("V")


class Expiring(Generic[V]):
    """Reading a value does not prolong its life. Past `capacity`, the oldest values go early."""

    def __init__(self, seconds: float, capacity: int) -> None:
        self._seconds, self._room = seconds, capacity
        self._entries: OrderedDict[Hashable, tuple[float, int, V]] = OrderedDict()

    def get(self, key: Hashable) -> V | None:
        self._forget()
        return self._entries[key][2] if key in self._entries else None

    def put(self, key: Hashable, value: V, size: int = 1) -> None:
        self.discard(key)
        self._entries[key] = monotonic() + self._seconds, size, value
        self._room -= size
        self._forget()

    def discard(self, key: Hashable) -> None:
        if key in self._entries:
            self._room += self._entries.pop(key)[1]

    def _forget(self) -> None:
        while self._entries:
            key, (expiry, _, _) = next(iter(self._entries.items()))
            if expiry > monotonic() and self._room >= 0:
                return
            self.discard(key)
