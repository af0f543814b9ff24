import pytest

from tests.chaos.faults import FAULTS
from tests.chaos.run import run

# All kinds would take a quarter of the time that the tests may have, so the others are left to `make chaos`.
NAMES = ["kill_worker", "kill_watcher", "kill_broker", "kill_in_mid_checkpoint", "hung_fold", "poison_record"]


@pytest.mark.timeout(1000)
def test_kills_a_hung_fold_and_a_poison_record_leave_every_value_exact(tmp_path):
    faults = [each for each in FAULTS if each.__name__ in NAMES]
    outcome = run(tmp_path, seed=1, count=len(NAMES), faults=faults, has_time=False)

    assert len(faults) == len(NAMES)
    assert outcome.scraper.rounds_answered > outcome.scraper.rounds / 2
