"""`kubefold explain` and `kubefold history`."""

import logging
import sys
from collections.abc import Iterable
from dataclasses import replace
from itertools import groupby
from operator import attrgetter
from typing import NoReturn

import click
import orjson
from msgspec.structs import asdict

from streams.cli import options, source
from streams.cli.times import TIME
from streams.exposition.tables import Export
from streams.history import explaining, versions
from streams.history.text import aligned, printable
from streams.history.timeline import timestamp
from streams.rules import Rules
from streams.sequence.records import Record


@click.command()
@click.argument("series")
@click.option("--at", type=TIME, help="A past moment, such as 2026-03-01T12:00:00Z or 36h.")
@click.option("--limit", default=1000, type=click.IntRange(0), help="Objects or events for each series; 0 for all.")
@source.log_or_server
@options.export
def explain(series: str, log: source.Log, export: Export, at: int | None, limit: int) -> None:
    """Show the objects that make up a gauge, or the events that moved a counter or histogram.

    SERIES is a selector as in PromQL, such as 'kueue_admitted_active_workloads{cluster_queue="gpu"}'.
    Exits 1 if it selects nothing.
    """

    def read(rules: Rules, state_from: int | None, until: int | None) -> Iterable[Record]:
        return replace(log, rules=rules).records(state_from=state_from, until=until)

    question = explaining.ExplainQuestion(series, at, limit, export.prefix, log.only_cluster or "")
    if log.server:
        answer = log.server.answer("/explain", question, explaining.Explanations)
    else:
        answer = explaining.explain(read, question, log.rules)
    for note in answer.notes:
        logging.getLogger(__name__).warning("%s", printable(note))
    if not answer.rows:
        _nothing_found(f"no series matches {series}" + ("" if at is None else f" at {timestamp(at)}"))
    for each in answer.rows:
        click.echo(printable(f"{each.series} {each.value}"))
        click.echo("\n".join(f"  {line}" for line in aligned(each.causes, right={1})))


@click.command()
@click.argument("wanted", metavar="KIND/NAME")
@click.option("--namespace", "-n", show_default="any", help="The object's namespace.")
@click.option(
    "--format",
    "output_format",
    default="text",
    type=click.Choice(["text", "json"]),
    help="The fields that changed, or a line of JSON with the whole of each version.",
)
@source.log_or_server
def history(wanted: str, namespace: str | None, output_format: str, log: source.Log) -> None:
    """Show one object's changes in order, also after it is deleted. Exits 1 if the log does not have it."""
    question = versions.HistoryQuestion(wanted, namespace or "", log.only_cluster or "")
    if log.server:
        answer = log.server.answer("/history", question, versions.History)
    else:
        answer = versions.history(log.changes, question, log.rules.systems)
    if not answer.rows:
        _nothing_found(f"the log has no {wanted}" + (f" in the namespace {namespace}" if namespace else ""))
    (_print_json if output_format == "json" else _print_text)(answer.rows)


def _print_text(rows: list[versions.ObjectVersion]) -> None:
    for (cluster, kind, name), life in groupby(rows, attrgetter("cluster", "kind", "name")):
        lines = [f"{kind} {name}" + (f" in cluster {cluster}" if cluster else "")]
        for version in life:
            metadata = version.object.get("metadata")
            number = metadata.get("resourceVersion") if isinstance(metadata, dict) and version.type != "GAP" else None
            parts = (version.time, version.type, number and f"resourceVersion {number}", version.note)
            lines += ["  ".join(filter(None, parts)), *(f"    {line}" for line in version.differences)]
        click.echo("\n".join(map(printable, lines)))


def _print_json(rows: list[versions.ObjectVersion]) -> None:
    for version in rows:
        click.echo(orjson.dumps({name: value for name, value in asdict(version).items() if name != "differences"}))


def _nothing_found(message: str) -> NoReturn:
    click.echo(message, err=True)
    sys.exit(1)
