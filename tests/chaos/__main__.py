import random
import shutil
import statistics
import tempfile
import traceback
from concurrent.futures import ThreadPoolExecutor
from operator import attrgetter

import click

from tests.chaos.faults import FAULTS
from tests.chaos.run import run


@click.command()
@click.option("--faults", default=200, show_default=True)
@click.option("--seed", default=lambda: random.randrange(10**6), type=int)
@click.option("--only", multiple=True, type=click.Choice([each.__name__ for each in FAULTS]), help="Only this fault.")
@click.option("--worlds", default=2, show_default=True, help="Deployments that share out the faults, side by side.")
def chaos(faults, seed, only, worlds):
    """Strike kubefold with faults under load, and compare its numbers with a recount after each."""
    directory = tempfile.mkdtemp(prefix="kubefold-chaos-")
    click.echo(f"seed {seed}; if the run fails, its logs stay in {directory}")
    kinds = [each for each in FAULTS if each.__name__ in only] or FAULTS

    def run_world(number):
        def report(line):
            click.echo(f"world {number}: {line}")

        try:
            return run(f"{directory}/{number}", seed + number, len(range(number, faults, worlds)), kinds, report)
        except Exception:
            report(traceback.format_exc())  # The others may go on for long.
            raise

    with ThreadPoolExecutor(worlds) as threads:
        outcomes = list(threads.map(run_world, range(min(worlds, faults))))
    shutil.rmtree(directory)

    def total(name):
        return f"{sum(map(attrgetter(name), outcomes)):,}"

    click.echo(f"{total('faults')} faults over {total('writes')} writes, and no wrong value")
    click.echo(f"records that compaction removed from the changelogs: {total('compacted')}")
    click.echo(
        f"moments at which some worker answered: {total('scraper.rounds_answered')} of {total('scraper.rounds')}"
    )
    click.echo(f"scrapes of a worker answered: {total('scraper.scrapes_answered')} of {total('scraper.scrapes')}")
    if recoveries := [each for outcome in outcomes for each in outcome.recoveries]:
        times = f"median {statistics.median(recoveries):.1f} s, worst {max(recoveries):.1f} s"
        click.echo(f"fresh numbers after a worker was killed: {times}, in {len(recoveries)} kills")


chaos()
