import random
import shutil
import statistics
import tempfile

import click

from tests.chaos.faults import FAULTS
from tests.chaos.run import run


@click.command()
@click.option("--faults", default=200, show_default=True)
@click.option("--seed", default=lambda: random.randrange(10**6), type=int)
@click.option("--only", multiple=True, type=click.Choice([each.__name__ for each in FAULTS]), help="Only this fault.")
def chaos(faults, seed, only):
    """Strike kubefold with faults under load, and compare its numbers with a recount after each."""
    directory = tempfile.mkdtemp(prefix="kubefold-chaos-")
    click.echo(f"seed {seed}; if the run fails, its logs stay in {directory}")
    outcome = run(
        directory, seed, faults, [each for each in FAULTS if each.__name__ in only] or FAULTS, report=click.echo
    )
    shutil.rmtree(directory)
    scraper, recoveries = outcome.scraper, outcome.recoveries
    click.echo(f"{outcome.faults} faults over {outcome.writes:,} writes, and no wrong value")
    click.echo(f"records that compaction removed from the changelogs: {outcome.compacted:,}")
    click.echo(f"moments at which some worker answered: {scraper.rounds_answered:,} of {scraper.rounds:,}")
    click.echo(f"scrapes of a running worker answered: {scraper.scrapes_answered:,} of {scraper.scrapes:,}")
    if recoveries:
        times = f"median {statistics.median(recoveries):.1f} s, worst {max(recoveries):.1f} s"
        click.echo(f"fresh numbers after a worker was killed: {times}, in {len(recoveries)} kills")


chaos()
