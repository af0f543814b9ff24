"""Velero's backups."""

from collections.abc import Iterator

from msgspec import field

from kubefold import Context, Counter, Facts, Gauge, Kind, Row, System, View, stored

BACKUPS = Gauge("kubefold_backups", "Backups that exist, by phase.", ("phase",))
FAILURES = Counter("kubefold_backup_failures_total", "Backups that failed.")


class Status(View):
    phase: str = "New"


class BackupView(View):
    """The fields that are read. One that is absent, or of the wrong type, has its default."""

    status: Status = field(default_factory=Status)


class Backup(Facts, frozen=True):
    """What is kept of a live object."""

    phase: str


def count_failures(before: Backup | None, after: Backup | None, context: Context) -> Iterator[Row]:
    """Called once for each change of the facts. None is before creation, or after deletion."""
    if after and after.phase == "Failed":
        yield FAILURES, (), 1


BACKUP = Kind(
    group="velero.io",
    name="Backup",
    plural="backups",
    versions=("v1",),
    fields=stored("spec.storageLocation", "status.{phase, errors, warnings}"),
    view=BackupView,
    facts=Backup,
    read=lambda view, context: Backup(view.status.phase),
    gauges=lambda backup: [(BACKUPS, (backup.phase,), 1)],
    counts=count_failures,
)

SYSTEM = System(name="backups", table="backups_by_phase", kinds=(BACKUP,), metrics=(BACKUPS, FAILURES))
