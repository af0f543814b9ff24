"""`python -m benchmarks`."""

import gc
import inspect
import random
import sys
import traceback
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic

import click

from benchmarks import report
from benchmarks.logs import LARGE, SMALL
from benchmarks.rig import Rig
from benchmarks.rows import batch, commands, exporters, files, folds, million, page, store, workers
from tests.support.process import ROOT

_ALL = (
    *(store.store, store.bills, page.page, batch.release),
    *(workers.worker, store.archiving, exporters.watch, workers.worker_memory, batch.cores),
    *(exporters.scrape, exporters.memory, million.million),
    *(store.store_scaling, store.store_against_prometheus, store.quiet_year),
    *(folds.configured, folds.expressions, folds.systems, commands.start_up, commands.commands),
    *(files.replay, files.past, workers.scaling, workers.scraped, workers.workers),
)
ROWS = {row.__name__.replace("_", "-"): row for row in _ALL}
SIZES = {"small": [SMALL], "large": [LARGE], "both": [SMALL, LARGE]}
_QUIX_PYTHON = ROOT / ".venv/quix/bin/python"
_PROGRAM = click.Path(exists=True, dir_okay=False, executable=True, path_type=Path)


@click.command()
@click.option("--only", multiple=True, type=click.Choice(list(ROWS)), help="Repeatable. By default all.")
@click.option(
    "--size",
    default="both",
    type=click.Choice(list(SIZES)),
    help="100 ClusterQueues with 5,000 Workloads, or ten times that. Some rows have a size of their own.",
)
@click.option("--store-records", default=10_000_000, type=click.IntRange(50_000), help="About how many a store has.")
@click.option(
    "--keep",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A folder for the store and its log, which take long to make. A run with the same seed uses them again.",
)
@click.option("--seed", type=int, default=lambda: random.randrange(10**6), help="By default a random one.")
@click.option("--kube-state-metrics", type=_PROGRAM, help="Its binary. Without one, its rows are skipped.")
@click.option(
    "--quix-python",
    type=_PROGRAM,
    default=_QUIX_PYTHON if _QUIX_PYTHON.exists() else None,
    help="A Python that has Quix Streams. By default the one that `make bench` installs.",
)
def main(only, size, store_records, keep, seed, kube_state_metrics, quix_python):
    """Measure kubefold beside its peers, on a private Kafka and API server, and print Markdown.

    Exit status: 0 if every row was measured, even with targets missed; 1 if one failed or results differed.
    """
    gc.set_threshold(200_000, 50, 1000)  # A pause to collect the simulations would be counted as someone's delay.
    click.echo(report.heading(seed))
    paths = (path and path.absolute() for path in (kube_state_metrics, quix_python, keep))
    with (
        TemporaryDirectory() as directory,
        closing(Rig(Path(directory), seed, SIZES[size], store_records, *paths)) as rig,
    ):
        measured = [_measure(rig, row) for row in [ROWS[name] for name in only] or _ALL]
    sys.exit(0 if all(measured) else 1)


def _measure(rig, row):
    """A row that fails prints no figures, and does not stop the others."""
    title, _, method = inspect.getdoc(row).partition("\n\n")
    click.echo("\n\n".join(filter(None, [f"\n### {title}", method])) + "\n")
    began = monotonic()
    try:
        click.echo(report.table(list(row(rig))))
    except Exception as error:
        traceback.print_exc()
        click.echo(f"FAILED: {error}")
        return False
    click.echo(f"{row.__name__} took {monotonic() - began:.0f} s", err=True)
    return True


if __name__ == "__main__":
    main()
