"""One chaos run."""

import time
from dataclasses import dataclass

from tests.chaos.faults import FAULTS
from tests.chaos.scraper import Scraper, recounted
from tests.chaos.world import World


@dataclass
class Outcome:
    faults: int
    writes: int
    compacted: int
    recoveries: list
    scraper: Scraper


def run(directory, seed, count, faults=FAULTS, report=print, *, has_time=True):
    """Raises at the first wrong value. Faults come in shuffled rounds, so that each kind gets its share."""
    with World(directory, seed, has_time=has_time).running() as world:
        plan, scraper = [], world.scraper
        while len(plan) < count:
            plan += world.chance.sample(faults, len(faults))
        for number, fault in enumerate(plan[:count], 1):
            began = time.monotonic()
            world.load.history_is_kept = True
            with world.load.running():
                time.sleep(0.5)
                fault(world)
            world.assert_exact()
            assert not scraper.violations, f"during {fault.__name__}:\n" + "\n".join(scraper.violations[:10])
            report(f"{number:3} {fault.__name__:24} {time.monotonic() - began:5.1f} s  exact")
        world.pipeline.run("verify", *world.options)
        replayed = recounted(world.pipeline.run("replay", *world.options).stdout)
        assert all(each == world.load.expected() for each in replayed.values())
        compacted = world.compacted_records()
        assert compacted, "compaction never ran"
    return Outcome(count, world.load.writes, compacted, world.recoveries, scraper)
