"""Objects from the table `changes`, for the kinds that have no table of their own."""

from typing import Any, NamedTuple

import msgspec

from streams.api import views
from streams.api.quantity import Quantity
from streams.api.views import Time, View
from streams.history.why.names import Found
from streams.history.why.sql import Database, query


class Condition(views.Condition):
    message: str = ""


class Reference(View):
    kind: str = ""
    name: str = ""
    uid: str = ""


class Metadata(views.Metadata):
    labels: dict[str, str] = msgspec.field(default_factory=dict)
    owner_references: tuple[Reference, ...] = ()


class Spec(View):
    pool: str = ""
    claim: dict[str, Quantity] = msgspec.field(default_factory=dict)


class Status(View):
    conditions: tuple[Condition, ...] = ()
    pool: Reference = msgspec.field(default_factory=Reference)
    start_time: Time | None = None
    completion_time: Time | None = None


class Object(View):
    """What the stories read of a claim, an Experiment or a Trial."""

    metadata: Metadata = msgspec.field(default_factory=Metadata)
    spec: Spec = msgspec.field(default_factory=Spec)
    status: Status = msgspec.field(default_factory=Status)


class Version(NamedTuple):
    time: int
    object: Object
    gone: bool  # it was deleted at that time


def version(row: Any) -> Version:
    return Version(row.time, views.salvage(msgspec.Raw(row.object), Object)[0], row.type in ("DELETED", "VANISHED"))


def versions(db: Database, kind: str, found: Found) -> list[Version]:
    rows = query(
        db,
        """SELECT epoch_ms(time) AS time, type,
                  last(object IGNORE NULLS) OVER (ORDER BY changes.time, "offset") AS object
           FROM changes WHERE cluster = $cluster AND kind = $kind AND namespace = $namespace AND name = $name
            AND uid = $uid AND time >= make_timestamptz($since * 1000::BIGINT) ORDER BY changes.time, "offset" """,
        kind=kind,
        **found._asdict(),
    )
    return list(map(version, rows))


def millis(time: Time | None) -> int | None:
    return None if time is None else views.seconds(time) * 1000
