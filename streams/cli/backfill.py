"""`kubefold backfill`."""

import logging
import re
import time
from contextlib import closing
from pathlib import Path

import click

from streams.cli import options, source
from streams.cli.times import DURATION, TIME
from streams.errors import UserError
from streams.exposition.series import Pairs
from streams.exposition.tables import Export
from streams.files.log import writing
from streams.history.backfill import Backfill, Steps
from streams.history.samples import Samples

_DAY_MS = 86_400_000


def _labels(ctx: click.Context, param: click.Parameter, values: tuple[str, ...]) -> Pairs:
    labels: dict[str, str] = {}
    for text in values:
        name, _, value = text.partition("=")
        if not (re.fullmatch(r"(?!__|le$)[a-zA-Z_]\w*", name, re.ASCII) and value):
            raise click.BadParameter(f"{text!r} is not NAME=VALUE with a label's name, such as job=kubefold")
        if labels.setdefault(name, value) != value:
            raise click.BadParameter(f"{name} is given twice")
    return tuple(labels.items())


@click.command()
@click.option("--from", "since", type=TIME, show_default="the log's start", help="Time of the first samples.")
@click.option("--to", "until", type=TIME, show_default="the log's end", help="No sample is later than this.")
@click.option("--step", type=DURATION, default="1m", help="Time between samples.")
@click.option(
    "--label",
    "labels",
    multiple=True,
    callback=_labels,
    metavar="NAME=VALUE",
    help="Add to every series. Give the job and instance of your scrapes, so that the series continue. Repeatable.",
)
@click.option("--output", "-o", default="-", type=source.OUTPUT, help="The file to write.")
@source.log
@options.export
def backfill(
    log: source.Log, export: Export, since: int | None, until: int | None, step: int, labels: Pairs, output: Path
) -> None:
    """Write past metrics as OpenMetrics, for `promtool tsdb create-blocks-from openmetrics`."""
    if since is not None and until is not None and until < since:
        raise UserError("--to is before --from")
    with writing(output) as file, closing(Samples(export, step)) as samples:
        job = Backfill(log.rules.systems, Steps(since, until, step), labels, export, samples)
        # What comes after the window tells how a gap at its end was closed.
        records = log.records(state_from=since, until=None if until is None else until + _DAY_MS)
        for warning in job.run(records, int(time.time() * 1000)):
            logging.getLogger(__name__).warning(warning)
        file.writelines(samples.text())
