import pytest

from streams.store import derived
from tests.support.stores import SeaweedFS, simulated_log


@pytest.fixture(scope="session")
def records():
    return simulated_log(seed=1)


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    with SeaweedFS(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture
def frequent_snapshots(monkeypatch):
    """For archiving in this process: a short log gets as many snapshots as a long one would."""
    monkeypatch.setattr(derived, "SNAPSHOT_EVERY", 50)
    monkeypatch.setattr(derived, "RECORDS_FOR_EACH_OBJECT", 1)
