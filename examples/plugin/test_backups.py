from kubefold_backups import SYSTEM

from kubefold.testing import added, deleted, fold, modified


def backup(phase):
    return {"apiVersion": "velero.io/v1", "kind": "Backup", "metadata": {"name": "nightly"}, "status": {"phase": phase}}


def test_a_failure_outlives_its_backup():
    events = added(backup("InProgress")), modified(backup("Failed"))
    failed = {"kubefold_backup_failures_total": 1}
    assert fold(*events, system=SYSTEM) == {'kubefold_backups{phase="Failed"}': 1} | failed
    assert fold(*events, deleted(backup("Failed")), system=SYSTEM) == failed
