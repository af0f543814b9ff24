"""The families of LocalQueues. Most mirror one of a ClusterQueue's, with `namespace` and `name` for its name."""

from dataclasses import replace
from typing import Any

from streams.api.metrics import Gauge, Metric, Owner, Reading
from streams.systems.kueue import families
from streams.systems.kueue.families import KUEUE

_QUEUE = ("namespace", "name")
_QUOTA = (*_QUEUE, "flavor", "resource")


def _mirror(metric: Metric, **changes: Any) -> Metric:
    mirrored: dict[str, Any] = {
        "name": metric.name.replace("kueue_", "kueue_local_queue_"),
        "labels": (*_QUEUE, *(metric.labels or ())[1:]),
    }
    return replace(metric, **mirrored | changes)


_FROM_ZERO: dict[str, Any] = {**KUEUE, "differs": "It starts at 0, where Kueue has no series before a reservation."}
RESERVING = Gauge("kueue_local_queue_reserving_active_workloads", families.RESERVING.help, _QUEUE, **_FROM_ZERO)
RUNNING = Gauge("kueue_local_queue_admitted_active_workloads", families.RUNNING.help, _QUEUE, **_FROM_ZERO)
PENDING = _mirror(families.PENDING)
FINISHED = _mirror(families.FINISHED)
UNADMITTED = _mirror(families.UNADMITTED, labels=(*_QUEUE, "cluster_queue", "reason", "underlying_cause"))
RESERVATION = _mirror(families.RESERVATION, name="kueue_local_queue_resource_reservation", labels=_QUOTA)
USAGE = _mirror(families.USAGE, name="kueue_local_queue_resource_usage", labels=_QUOTA)
STATUS = Reading(
    "kueue_local_queue_status",
    "1 for the status of the LocalQueue's Active condition (True, False or Unknown), 0 for the other two.",
    (*_QUEUE, "active"),
    differs="The series stay when the ClusterQueue is deleted, where Kueue drops them.",
    **KUEUE,
)

MIRRORS: dict[object, Metric] = {
    families.RESERVATIONS: _mirror(families.RESERVATIONS),
    families.RESERVATION_WAIT: _mirror(families.RESERVATION_WAIT),
    families.ADMISSIONS: _mirror(families.ADMISSIONS),
    families.ADMISSION_WAIT: _mirror(families.ADMISSION_WAIT, buckets=families.RESERVATION_WAIT.buckets),
    families.CHECKS_WAIT: _mirror(families.CHECKS_WAIT),
} | {
    metric: _mirror(metric)
    for metric in (families.READY_WAIT, families.START_WAIT, families.EVICTIONS, families.FINISHES, families.EXECUTION)
}

ALL = (RESERVING, RUNNING, PENDING, FINISHED, UNADMITTED, RESERVATION, USAGE, STATUS, *MIRRORS.values())
BY_QUEUE = Owner("LocalQueue", _QUEUE, tuple(MIRRORS.values()))
