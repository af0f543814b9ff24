"""`kubefold usage`."""

import csv
import logging
import sys

import click
import orjson

from streams.cli import options, source
from streams.cli.times import TIME
from streams.errors import UserError
from streams.exposition.lines import number
from streams.history.text import aligned, spreadsheet_text
from streams.history.usage import LABEL, METERS, Report

_ALWAYS_SPLIT_BY = ("cluster", "flavor", "resource")

logger = logging.getLogger(__name__)


@click.command()
@click.option("--from", "since", type=TIME, show_default="the log's start", help="Start of the window.")
@click.option("--to", "until", type=TIME, show_default="the log's end", help="The first instant after the window.")
@click.option(
    "--by",
    multiple=True,
    callback=options.comma_separated,
    metavar="GROUPS",
    show_default="cluster_queue, or pool",
    help="Any of cluster_queue, local_queue, pool, namespace and label:KEY, with commas.",
)
@click.option("--system", type=click.Choice(list(METERS)), show_default="kueue, or capsule with --by pool")
@click.option("--format", "output_format", default="table", type=click.Choice(["table", "csv", "json"]))
@source.log
def usage(
    log: source.Log, since: int | None, until: int | None, by: tuple[str, ...], system: str | None, output_format: str
) -> None:
    """Report the quota that was held, in cores, bytes or devices times hours.

    Rows are always split by cluster, flavor and resource. If the window has gaps or reaches outside
    the log, the report is still printed, standard error says where, and the exit status is 1.
    """
    if since is not None and until is not None and until < since:
        raise UserError("--to is before --from")
    meter = METERS[system or ("capsule" if "pool" in by else "kueue")]
    groups = [group for group in dict.fromkeys(by or meter.groups[:1]) if group not in _ALWAYS_SPLIT_BY]
    for group in groups:
        if group not in meter.groups and not (group.startswith(LABEL) and group != LABEL):
            raise UserError(
                f"{meter.system} has no group {group!r}: --by takes {', '.join(meter.groups)} and label:KEY"
            )
    report = meter(log.rules.systems, groups, since, until).report(log.records())
    _WRITERS[output_format](["cluster", *groups, "flavor", "resource"], report)
    sys.stdout.flush()
    for note in report.notes:
        logger.info(note)
    for finding in report.findings:
        logger.warning("the report is incomplete: %s", finding)
    sys.exit(1 if report.findings else 0)


def _write_table(columns: list[str], report: Report) -> None:
    unused = [
        name in _ALWAYS_SPLIT_BY[:2] and not any(key[index] for key, _ in report.rows)
        for index, name in enumerate(columns)
    ]
    rows = [[*columns, "hours"], *([*key, f"{hours:.3f}"] for key, hours in report.rows)]
    cells = [["" if skip else cell or "-" for cell, skip in zip(row, [*unused, False], strict=True)] for row in rows]
    click.echo("\n".join(aligned(cells, right={len(columns)})))


def _write_csv(columns: list[str], report: Report) -> None:
    writer = csv.writer(sys.stdout)
    writer.writerow([*columns, "hours"])
    writer.writerows([*map(spreadsheet_text, key), number(hours)] for key, hours in report.rows)


def _write_json(columns: list[str], report: Report) -> None:
    rows = [{**dict(zip(columns, key, strict=True)), "hours": hours} for key, hours in report.rows]
    click.echo(orjson.dumps(rows, option=orjson.OPT_INDENT_2))


_WRITERS = {"table": _write_table, "csv": _write_csv, "json": _write_json}
