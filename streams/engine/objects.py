"""The facts of the live objects of one kind, and the rows that follow when one of them changes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import msgspec

from streams.api import views
from streams.api.metrics import Row, RuleError
from streams.api.system import AnyKind, Context
from streams.engine import health
from streams.engine.series import SeriesSet, rows_or
from streams.sequence.changes import ENDS, Change

_WITHOUT_OBJECT = ENDS - {"DELETED"}
_EVENTS: dict[str, Any] = {"ADDED": "ADDED", "MODIFIED": "MODIFIED", "DELETED": "DELETED"}
_LONGEST_CAUSE = 200

Invalid = tuple[str, str, str, str, int]
"""A value that could not be used: the metric, the field, the object's name, the cause and the time."""


class Transition(NamedTuple):
    """A change took an object's facts from `before` to `after`. A deletion gives two: its last state, and its end."""

    kind: AnyKind
    change: Change
    before: Any
    after: Any
    rows: Sequence[Row]  # what was counted


class Objects:
    def __init__(
        self,
        kind: AnyKind,
        series: SeriesSet,
        context: Context,
        *,
        health_labels: tuple[str, str],
        memo_key: str,
        observe: Callable[[Transition], None] | None,
    ) -> None:
        self.kind = kind
        self.facts: dict[str, Any] = {}  # by the object's name
        self.invalid: dict[tuple[str, str], Invalid] = {}  # the latest for each metric and field
        self._series, self._context, self._observe = series, context, observe
        self._health_labels, self._memo_key = health_labels, memo_key
        # For each object changed since the last `settle`, the facts whose gauges the series still hold.
        self._unsettled: dict[str, Any] = {}
        self._names: dict[str, str] | None = None  # by uid. Few logs need it, so the first `find` builds it.

    def apply(self, change: Change) -> None:
        if change.type not in _WITHOUT_OBJECT:
            self._take_version(change)
        if change.type in ENDS and (before := self.facts.get(change.name)) is not None:
            self._context.time = change.time
            self._move(change, before, None, change.counts)

    def restore(self, facts: Iterable[tuple[str, Any]]) -> None:
        """From a checkpoint, into an empty set of objects."""
        for name, each in facts:
            if each is not None:
                self.facts[name], self._unsettled[name] = each, None
                self._series.add("Kind.holdings", self.kind.holdings(each) if self.kind.holdings else ())
                self._change_owners(None, each, counts=False)
                self._change_link(None, each)

    def find(self, uid: str, uids: Callable[[], Iterable[tuple[str, str]]]) -> Any:
        if self._names is None:
            self._names = dict(uids())
        return self.facts.get(self._names.get(uid, ""))

    def gauges(self, facts: Any) -> Sequence[Row]:
        return () if facts is None else rows_or((health.FAILING, self._health_labels, 1), self.kind.gauges, facts)

    def settle(self) -> None:
        gauges, facts, replace = self.gauges, self.facts, self._series.replace
        for name, before in self._unsettled.items():
            replace("Kind.gauges", gauges(before), gauges(facts.get(name)))
        self._unsettled = {}

    def _take_version(self, change: Change) -> None:
        kind, context, before = self.kind, self._context, self.facts.get(change.name)
        context.event, context.time = _EVENTS.get(change.type, ""), change.received
        context.live, context.fields = change.live, change.fields
        context.memo, context.repeat = getattr(before, "memo", None), change.repeat and before is not None
        if context.invalid:
            context.invalid, context.rejected = False, {}
        if change.memos and before is None:
            self._recall(change, change.memos.get(self._memo_key))
        try:
            try:
                view = kind.decode(change.object)
            except (ValueError, RecursionError):
                view, faults = views.salvage(change.object, kind.view)
                for field, cause in faults.items():
                    context.reject(field, cause)
            if change.emptied:
                context.reject("", "it is past the limits of size or nesting")
            after = kind.read(view, context)
            if context.invalid:
                self._note_invalid(change)
            if not isinstance(after, kind.facts):
                raise RuleError(f"the `read` of {kind.name} gave a {type(after).__name__}, not its `facts`")
            # If the previous version could not be read, nobody can tell what has changed.
            self._move(change, before, after, change.counts and (before is not None or change.first), context.invalid)
        except Exception as error:
            self._set_aside(change, error)
            if (held := self.facts.get(change.name)) is not None:
                self._move(change, held, None, False)

    def invalid_rows(self) -> Iterator[Row]:
        for metric, field, name, cause, time in self.invalid.values():
            yield health.LATEST_INVALID, (*self._health_labels, metric, field, name, cause), time

    def _note_invalid(self, change: Change) -> None:
        for (metric, field), cause in (self._context.rejected or {("", ""): "it cannot be used"}).items():
            self.invalid[metric, field] = metric, field, change.name, cause[:_LONGEST_CAUSE], change.time

    def _recall(self, change: Change, memo: Any) -> None:
        """A memo from a snapshot is plain JSON, which anyone may have written. Without it, the object begins anew."""
        if memo is not None and self.kind.memo_type is not None:
            try:
                self._context.memo, self._context.repeat = msgspec.convert(memo, self.kind.memo_type), True
            except msgspec.ValidationError as error:
                self._set_aside(change, error)

    def _move(self, change: Change, before: Any, after: Any, counts: bool, invalid: bool = False) -> None:
        kind, name = self.kind, change.name
        rows: list[Row] = []
        if before != after:
            # This may raise, so it comes before anything is changed.
            holdings = kind.holdings
            holds = () if holdings is None or after is None else holdings(after)
            if kind.owns:
                self._change_owners(before, after, counts=counts)
            if kind.link:
                rows = self._change_link(before, after)
            if holdings and (held := () if before is None else holdings(before)) != holds:
                self._series.replace("Kind.holdings", held, holds)
            unsettled = self._unsettled.setdefault(name, before)
            if after is not None:
                self.facts[name] = after
            else:
                del self.facts[name]
                if unsettled is None:
                    del self._unsettled[name]  # It came and went while nobody looked.
            if counts:
                try:
                    rows += self._series.routed(kind.counts(before, after, self._context))
                except Exception as error:
                    self._set_aside(change, error)
        if invalid and change.type not in ("RESTORED", "REFRESHED"):
            rows.append((health.INVALID, self._health_labels, 1))
        if rows:
            self._series.add("Kind.counts", rows)
        if self._names is not None:
            self._index(change, alive=after is not None)
        if self._observe:
            self._observe(Transition(kind, change, before, after, rows))

    def _change_owners(self, before: Any, after: Any, *, counts: bool) -> None:
        old, new = (self.kind.owns(each) if self.kind.owns and each is not None else () for each in (before, after))
        if old != new:
            expiries = self._series.expiries
            if unknown := [owner.name for owner, _ in new if owner not in expiries]:
                raise RuleError(f"{self.kind.name} owns a {unknown[0]}, which is not in the `owners` of its system")
            for owner, labels in new:
                expiries[owner].appear(labels)
            for owner, labels in old:
                expiries[owner].disappear(labels, deleted=counts)

    def _change_link(self, before: Any, after: Any) -> list[Row]:
        """Returns the counts that were waiting for the new link."""
        old, new = (self.kind.link(each) if self.kind.link and each is not None else None for each in (before, after))
        if old == new:
            return []
        if old:
            self._series.routers[old[0]].unlink(old[1])
        return self._series.routers[new[0]].link(*new[1:]) if new else []

    def _index(self, change: Change, *, alive: bool) -> None:
        assert self._names is not None
        if alive:
            self._names[change.uid] = change.name
        else:
            self._names.pop(change.uid, None)

    def _set_aside(self, change: Change, error: Exception) -> None:
        health.report(error, f"{self.kind.name} {change.name!r}")
        rows = [(health.SET_ASIDE, self._health_labels, 1)]
        self._series.add("Kind.counts", rows)
        if self._observe:
            facts = self.facts.get(change.name)
            self._observe(Transition(self.kind, change, facts, facts, rows))
