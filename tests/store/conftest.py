import pytest

from streams.store import derived
from tests.support.stores import simulated_log


@pytest.fixture(scope="session")
def records():
    return simulated_log(seed=1)


@pytest.fixture
def frequent_snapshots(monkeypatch):
    """For archiving in this process: a short log gets as many snapshots as a long one would."""
    monkeypatch.setattr(derived, "SNAPSHOT_EVERY", 50)
    monkeypatch.setattr(derived, "RECORDS_FOR_EACH_OBJECT", 1)
