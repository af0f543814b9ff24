"""Reading the object in a change, and deciding how far to trust its timestamps."""

from datetime import datetime
from functools import cache
from typing import Annotated, Any, TypeVar

from msgspec import Meta, field

from streams.api import views
from streams.api.system import Context, F, Kind, V
from streams.api.views import Time, View
from streams.sequence.changes import Change

_SKEW_MS = 5 * 60_000  # A controller's clock may be this far ahead of the log's.
_NO_CONTEXT = Context(lambda tally, group: {})
_T = TypeVar("_T")

_decoder: Any = cache(views.decoder)


class _Owner(View):
    kind: str = ""
    name: str = ""
    controller: bool = False


class Metadata(View):
    creation_timestamp: Time | None = None
    deletion_timestamp: Time | None = None
    labels: dict[str, str] = field(default_factory=dict)
    owner_references: tuple[_Owner, ...] = ()

    def owner(self) -> tuple[str, str]:
        """The kind and name of the controlling owner, or else of the first."""
        owners = self.owner_references
        for owner in owners:
            if owner.controller:
                return owner.kind, owner.name
        return (owners[0].kind, owners[0].name) if owners else ("", "")


class _Priority(View):
    priority: Annotated[int, Meta(ge=-(2**63), lt=2**63 - 1)] = 0


class Head(View):
    """What the tables want of an object, and the metrics do not."""

    metadata: Metadata = field(default_factory=Metadata)
    spec: _Priority = field(default_factory=_Priority)


def view_of(change: Change, view: type[_T]) -> _T:
    """A field of the wrong type is read as absent, as it is for the metrics."""
    read: _T
    try:
        read = _decoder(view).decode(change.object)
    except (ValueError, RecursionError):
        read = views.salvage(change.object, view)[0]
    return read


def facts_of(change: Change, kind: Kind[V, F]) -> tuple[V, F]:
    view = view_of(change, kind.view)
    return view, kind.read(view, _NO_CONTEXT)


def millis(time: datetime | None) -> int | None:
    return None if time is None else int(time.timestamp()) * 1000


def trusted(own: int | None, earliest: int, received: int) -> int:
    """An object's own time, within what is possible, so that a wrong clock inflates no total."""
    if own is None or own > received + _SKEW_MS:
        own = received
    return own if own > earliest else earliest


def created_at(metadata: Metadata, change: Change) -> int:
    return trusted(millis(metadata.creation_timestamp), 0, change.time)
