"""`kubefold explain` and `kubefold history`."""

import sys
from dataclasses import replace
from typing import NoReturn

import click
import orjson

from streams.cli import options, source
from streams.cli.times import TIME
from streams.errors import UserError
from streams.exposition.tables import Export
from streams.fold.state import State
from streams.history.changes import ObjectHistory, Subject, Version, differences, spellings, unknown_kind
from streams.history.explain import Explainer, has_events
from streams.history.selector import Selector
from streams.history.text import aligned, printable
from streams.history.timeline import timestamp, until


@click.command()
@click.argument("series")
@click.option("--at", type=TIME, help="A past moment, such as 2026-03-01T12:00:00Z or 36h.")
@click.option("--limit", default=1000, type=click.IntRange(0), help="Objects or events for each series; 0 for all.")
@source.log
@options.export
def explain(series: str, log: source.Log, export: Export, at: int | None, limit: int) -> None:
    """Show the objects that make up a gauge, or the events that moved a counter or histogram.

    SERIES is a selector as in PromQL, such as 'kueue_admitted_active_workloads{cluster_queue="gpu"}'.
    Exits 1 if it selects nothing.
    """
    selector, rules = Selector(series, export), log.rules
    if not any(map(selector.names, rules.metrics())):
        # Asking for a per-LocalQueue family is reason enough to fold them.
        rules = replace(rules, local_queues=True)
    explainer = Explainer(selector, limit or None)
    state = State(rules.systems, explainer)
    # A gauge follows from the objects that are alive. Anything else needs the events that moved it.
    selected = list(filter(selector.names, rules.metrics()))
    state_from = (source.NOW if at is None else at) if selected and not any(map(has_events, selected)) else None
    state.fold(until(replace(log, rules=rules).records(state_from=state_from, until=at), at))
    source.warn_of_late_metrics(state)
    explanations = explainer.explanations(state, rules.metrics())
    if not explanations:
        _nothing_found(f"no series matches {series}" + ("" if at is None else f" at {timestamp(at)}"))
    for each in explanations:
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
@source.log
def history(wanted: str, namespace: str | None, output_format: str, log: source.Log) -> None:
    """Show one object's changes in order, also after it is deleted. Exits 1 if the log does not have it."""
    kind, _, name = wanted.partition("/")
    if not (kind and name) or "/" in name:
        raise UserError(f"{wanted!r} is not KIND/NAME, such as workload/train-1; the namespace goes in --namespace")
    object_history = ObjectHistory(log.rules.systems, kind, name, namespace)
    lives = object_history.lives(log.changes(name))
    declared = [spellings(each.id, each.plural) for system in log.rules.systems.values() for each in system.kinds]
    known = set().union(*declared, *object_history.spellings.values())
    if kind.lower() not in known:
        raise unknown_kind(kind, known)
    if not lives:
        _nothing_found(f"the log has no {wanted}" + (f" in the namespace {namespace}" if namespace else ""))
    for subject, life in lives.items():
        (_print_json if output_format == "json" else _print_text)(subject, life)


def _print_text(subject: Subject, life: list[Version]) -> None:
    lines = [f"{subject.kind} {subject.name}" + (f" in cluster {subject.cluster}" if subject.cluster else "")]
    before = None
    for version in life:
        metadata = version.object.get("metadata")
        number = metadata.get("resourceVersion") if isinstance(metadata, dict) and version.type != "GAP" else None
        parts = (timestamp(version.time), version.type, number and f"resourceVersion {number}", version.note)
        lines.append("  ".join(filter(None, parts)))
        # Of an object that is first seen as it is deleted, this shows the last state.
        lines += [f"    {line}" for line in differences(before or {}, version.object)]
        before = None if version.type in ("DELETED", "UNWATCHED") else version.object
    click.echo("\n".join(map(printable, lines)))


def _print_json(subject: Subject, life: list[Version]) -> None:
    for version in life:
        click.echo(orjson.dumps({**subject._asdict(), **version._asdict(), "time": timestamp(version.time)}))


def _nothing_found(message: str) -> NoReturn:
    click.echo(message, err=True)
    sys.exit(1)
