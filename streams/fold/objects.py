"""The live objects of one kind, and the rows that follow when one of them changes."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, Generic, NamedTuple

import msgspec

from streams.api import views
from streams.api.metrics import Row
from streams.api.system import AnyKind, Context, F
from streams.engine import health
from streams.engine.series import SeriesSet
from streams.sequence.records import ObjectRecord

_shared: Any = lru_cache(maxsize=256)(lambda kept: kept)


class Entry(msgspec.Struct, Generic[F], array_like=True, omit_defaults=True, gc=False):
    uid: str
    rv: int
    facts: F
    invalid: bool = False
    body: bytes = b""  # the object as logged; kept only for an observer
    kept: tuple[str, ...] = ()  # its record's

    def is_same_object(self, uid: str) -> bool:
        """Names are reused, so the uid decides, where there is one."""
        return self.uid == uid or not (uid and self.uid)


class Change(NamedTuple):
    """One object went from `before` to `after`, and `rows` were counted for it."""

    kind: AnyKind
    name: str
    before: Entry[Any] | None
    after: Entry[Any] | None
    rows: Sequence[Row]
    counted: bool  # False for a baseline, a snapshot, a version read again, and an object that left the scope


class Objects:
    def __init__(
        self,
        system: str,
        kind: AnyKind,
        ledger: SeriesSet,
        context: Context,
        observe: Callable[[Change], None] | None,
    ) -> None:
        self.kind = kind
        self.entries: dict[str, Entry[Any]] = {}
        self.known = False  # see KNOWN_KINDS
        self._ledger = ledger
        self._context = context
        self._observe = observe
        self._invalid_row: Row = (health.INVALID, (system, kind.name), 1)
        # For each object changed since the last `settle`, the facts whose gauges the ledger still holds.
        self._unsettled: dict[str, Any] = {}
        self._by_uid: dict[str, Entry[Any]] | None = None  # Few logs need it, so the first `find` builds it.

    def find(self, uid: str) -> Any:
        if self._by_uid is None:
            self._by_uid = {entry.uid: entry for entry in self.entries.values()}
        entry = self._by_uid.get(uid)
        return entry and entry.facts

    def read(self, record: ObjectRecord, memo: Any = None) -> Entry[Any]:
        """Reduce a record to an entry, and change nothing."""
        kind, context = self.kind, self._context
        context.record_type = type(record)
        before = self.entries.get(record.name)
        if before is not None and before.is_same_object(record.uid):
            context.memo = getattr(before.facts, "memo", None)
            context.repeat = 0 < record.rv == before.rv
        else:
            context.memo, context.repeat = memo, memo is not None
        try:
            view = kind.decode(record.object)
            context.invalid = record.emptied
        except (ValueError, RecursionError):
            view, context.invalid = views.salvage(record.object, kind.view)
        facts = kind.read(view, context)
        body = bytes(record.object) if self._observe else b""
        return Entry(record.uid, record.rv, facts, context.invalid, body, record.kept and _shared(record.kept))

    def put(self, name: str, after: Entry[Any], *, counted: bool, baseline: bool = False) -> None:
        """In a baseline, an object's first sight counts nothing, since its past is unknown."""
        before = self.entries.get(name)
        if before is not None and not before.is_same_object(after.uid):
            self.drop(name, counted=counted)
            before = None
        self.entries[name] = after
        if after.invalid and counted:
            self._ledger.add((self._invalid_row,))
        self._change(name, before, after, counted and not (baseline and before is None))

    def refresh(self, name: str, again: Entry[Any]) -> bool:
        """If `again` is the version already held, take it, since it may have more fields, and count nothing."""
        held = self.entries.get(name)
        if held is None or held.rv != again.rv or held.uid != again.uid:
            return False
        self.put(name, again, counted=False)
        return True

    def drop(self, name: str, *, counted: bool) -> None:
        self._change(name, self.entries.pop(name), None, counted)
        if self._unsettled.get(name, name) is None:
            del self._unsettled[name]  # It came and went while nobody looked.

    def settle(self) -> None:
        gauges, entries, replace = self.kind.gauges, self.entries, self._ledger.replace
        for name, before in self._unsettled.items():
            entry = entries.get(name)
            replace(() if before is None else list(gauges(before)), list(gauges(entry.facts)) if entry else ())
        self._unsettled = {}

    def _change(self, name: str, before: Entry[Any] | None, after: Entry[Any] | None, counted: bool) -> None:
        kind = self.kind
        old = None if before is None else before.facts
        new = None if after is None else after.facts
        rows: Sequence[Row] = ()
        if self._by_uid is not None:
            if before:
                self._by_uid.pop(before.uid, None)
            if after:
                self._by_uid[after.uid] = after
        if old != new:
            self._unsettled.setdefault(name, old)
            if holdings := kind.holdings:
                held, holds = () if old is None else holdings(old), () if new is None else holdings(new)
                if held != holds:
                    self._ledger.replace(held, holds)
            if counted and (rows := list(kind.counts(old, new, self._context))):
                self._ledger.add(rows)
        if self._observe:
            self._observe(Change(kind, name, before, after, rows, counted))
