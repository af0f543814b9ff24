"""What `usage`, `waits` and `jobs` share: their options, asking the tables, and printing the answer."""

import dataclasses
import logging
import sys
from collections.abc import Callable
from typing import Any, NoReturn, TypeVar

import click
import orjson
from msgspec.structs import replace

from streams.cli import options, source
from streams.cli.times import TIME, ZONE
from streams.history import periods
from streams.history.question import Answer, Question
from streams.history.text import printable

logger = logging.getLogger(__name__)
Q = TypeVar("Q", bound=Question)


def _remember_zone(ctx: click.Context, param: click.Parameter, name: str) -> str:
    ctx.meta[ZONE] = periods.zone_of(name)
    return name


since = click.option("--from", "since", type=TIME, show_default="the log's start", help="Start of the window.")
until = click.option(
    "--to", "until", type=TIME, show_default="the log's end", help="The first instant after the window."
)
namespace = click.option("-n", "--namespace", default="", show_default="all", help="Only this namespace.")
step = click.option("--step", type=click.Choice(periods.STEPS), help="Split the window. Weeks start on Monday.")
timezone = click.option(
    "--timezone",
    default="UTC",
    metavar="ZONE",
    is_eager=True,
    callback=_remember_zone,
    help="Such as Europe/Berlin: where periods begin, and the zone of times that name none.",
)
output_format = click.option("--format", "output_format", default="table", type=click.Choice(["table", "csv", "json"]))


def by(default: str, help: str) -> options.Decorator:
    return click.option(
        "--by", multiple=True, callback=options.comma_separated, metavar="GROUPS", show_default=default, help=help
    )


def ask(log: source.Log, answer: Callable[[Any, Q], Answer], question: Q) -> Answer:
    question.check()
    # The question filters by itself: whether a cluster was added late shows only beside the others.
    question = replace(question, cluster=log.only_cluster or "")
    if log.server:
        return log.server.answer(f"/{answer.__name__}", question, Answer)
    if log.only_cluster:  # To a question, the cluster that has no name would mean all.
        log = dataclasses.replace(log, only_cluster=None)
    with log.database(question.since, question.until) as db:
        return answer(db, question)


def show(answer: Answer, output_format: str, table: Callable[[Answer], list[str]]) -> NoReturn:
    """Print the answer, and exit with status 1 if it has findings."""
    if output_format == "table":
        click.echo("\n".join(table(answer)))
    elif output_format == "json":
        click.echo(orjson.dumps(answer.rows, option=orjson.OPT_INDENT_2))
    else:
        sys.stdout.write(answer.csv())
    sys.stdout.flush()
    for note in answer.notes:
        logger.info("%s", printable(note))
    for finding in answer.findings:
        logger.warning("the report is incomplete: %s", printable(finding))
    sys.exit(1 if answer.findings else 0)
