"""What a record needs to know of a Kubernetes object: which it is, and when it was last written."""

from datetime import UTC, datetime, timedelta

import msgspec

from streams.api import views
from streams.api.views import Time, View

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_NEVER = datetime(3000, 1, 1, tzinfo=UTC)


class _Manager(View):
    time: Time | None = None


class _Metadata(View):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str | int = ""
    creation_timestamp: Time | None = None
    deletion_timestamp: Time | None = None
    deletion_grace_period_seconds: int | None = None
    managed_fields: tuple[_Manager, ...] = ()


class _Condition(View):
    last_transition_time: Time | None = None
    last_update_time: Time | None = None
    last_heartbeat_time: Time | None = None
    last_probe_time: Time | None = None


class _Run(View):
    started_at: Time | None = None
    finished_at: Time | None = None


class _Container(View):
    state: dict[str, _Run] = msgspec.field(default_factory=dict)


class _Status(View):
    conditions: tuple[_Condition, ...] = ()
    admission_checks: tuple[_Condition, ...] = ()
    condition: _Condition | None = None
    container_statuses: tuple[_Container, ...] = ()
    init_container_statuses: tuple[_Container, ...] = ()
    start_time: Time | None = None
    started_at: Time | None = None
    completion_time: Time | None = None
    finish_time: Time | None = None
    finished_at: Time | None = None
    last_update_time: Time | None = None
    last_reconcile_time: Time | None = None
    last_schedule_time: Time | None = None


class Head(View):
    api_version: str = ""
    kind: str = ""
    metadata: _Metadata = msgspec.field(default_factory=_Metadata)
    status: _Status | None = None
    event_time: Time | None = None
    last_timestamp: Time | None = None


_decode = msgspec.json.Decoder(Head).decode
_values = msgspec.structs.astuple


def head_of(body: msgspec.Raw) -> Head:
    """A field of the wrong type is read as absent, as it is in the folds."""
    try:
        return _decode(body)
    except msgspec.ValidationError:
        head: Head = views.salvage(body, Head)[0]
        return head


def time_of(head: Head) -> int:
    """The newest of `dates_of`, or 0."""
    newest = _EPOCH
    for time in filter(None, _timestamps(head)):
        if newest < time < _NEVER:
            newest = time
    return _milliseconds(newest)


def dates_of(head: Head) -> set[int]:
    return {_milliseconds(time) for time in _timestamps(head) if time and _EPOCH < time < _NEVER}


def creation_of(head: Head) -> int:
    return _milliseconds(head.metadata.creation_timestamp or _EPOCH)


def _milliseconds(time: datetime) -> int:
    return round(time.timestamp() * 1000)


def _timestamps(head: Head) -> list[datetime | None]:
    """Those that speak of the past. A deadline would move the fold into the future."""
    metadata, status = head.metadata, head.status
    times = [metadata.creation_timestamp, head.event_time, head.last_timestamp]
    for manager in metadata.managed_fields:
        times.append(manager.time)
    if (deadline := metadata.deletion_timestamp) and deadline > _EPOCH:
        grace = min(max(metadata.deletion_grace_period_seconds or 0, 0), 1 << 32)
        times.append(deadline - timedelta(seconds=grace))
    if status is not None:
        conditions, checks, condition, containers, init_containers, *own = _values(status)
        times += own
        for each in conditions + checks + ((condition,) if condition else ()):
            times += _values(each)
        for container in containers + init_containers:
            for run in container.state.values():
                times += _values(run)
    return times
