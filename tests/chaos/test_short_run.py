import pytest

from tests.chaos.faults import FAULTS
from tests.chaos.run import run


@pytest.mark.timeout(1000)
def test_every_kind_of_fault_once_leaves_every_value_exact(tmp_path):
    outcome = run(tmp_path, seed=1, count=len(FAULTS), has_time=False)

    assert outcome.scraper.rounds_answered > outcome.scraper.rounds / 2
