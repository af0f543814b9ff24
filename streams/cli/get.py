"""`kubefold get`."""

import json
import logging
import sys
from collections.abc import Callable
from datetime import datetime
from functools import wraps
from pathlib import Path
from typing import Any

import click

from streams.cli import options, source
from streams.cli.times import TIME
from streams.clock import timestamp
from streams.errors import UserError
from streams.history import objects
from streams.history.objects import Found, GetQuestion, Objects
from streams.history.text import aligned, printable


def _name_or_file(command: Callable[..., None]) -> Callable[..., None]:
    """The second word of `get pods web` is a name, and that of `get pods log.json` a file."""

    @wraps(command)
    def run(kind: str, name: str, **values: Any) -> None:
        has_log = any(map(options.is_typed, ("store", "broker", "server")))
        if name and ("/" in kind + name or name == "-" or (not has_log and Path(name).exists())):
            values["files"], name = (source.FILE.convert(name, None, None), *values["files"]), ""
        kind, _, name = f"{kind}/{name}".rstrip("/").partition("/")
        command(kind=kind, name=name, **values)

    return run


@click.command()
@click.argument("kind")
@click.argument("name", default="")
@click.option("--namespace", "-n", default="default", help="Of namespaced objects.")
@click.option("--all-namespaces", "-A", is_flag=True, help="In every namespace.")
@click.option("--selector", "-l", default="", help="Labels, as for kubectl: app=web,tier in (a,b),!canary.")
@click.option("--at", type=TIME, show_default="the log's end", help="A moment, such as 2026-03-01T12:00:00Z or 36h.")
@click.option("--output", "-o", type=click.Choice(["yaml", "json", "name"]), help="By default, a table.")
@_name_or_file
@source.log_or_server
def get(
    kind: str,
    name: str,
    namespace: str,
    all_namespaces: bool,
    selector: str,
    at: int | None,
    output: str | None,
    log: source.Log,
) -> None:
    """Print objects as they stood at a moment, with the fields that the log keeps, also if they are gone now.

    Exits 1 if a named object did not exist then. It warns if the moment lies in a gap of the log.
    """
    if name and selector:
        raise UserError("give a name or --selector, not both")
    question = GetQuestion(kind, name, "" if all_namespaces else namespace, selector, at, log.only_cluster or "")
    if log.server:
        answer = log.server.answer("/get", question, Objects)
    else:
        with log.database(state_at=source.NOW if at is None else at) as db:
            answer = objects.get(db, question, log.rules.systems)
    if answer.rows or (output in ("json", "yaml") and not name):
        _print(answer, output, is_one=bool(name) and len(answer.rows) == 1, all_namespaces=all_namespaces)
    if not answer.rows:
        where = "" if all_namespaces else f" in the namespace {namespace} (-A looks in all)"
        what = f"{answer.resource} {name}".rstrip()
        click.echo(printable(f"there was no {what}{where} at {timestamp(answer.time)}"), err=True)
    for finding in answer.findings:
        logging.getLogger(__name__).warning(finding)
    sys.exit(1 if name and not answer.rows else 0)


def _print(answer: Objects, output: str | None, *, is_one: bool, all_namespaces: bool) -> None:
    items = [row.object for row in answer.rows]
    listed = {"apiVersion": "v1", "items": items, "kind": "List", "metadata": {"resourceVersion": ""}}
    document = items[0] if is_one else listed
    if output == "json":
        click.echo(json.dumps(document, indent=4, sort_keys=True, ensure_ascii=False))
    elif output == "yaml":
        import yaml

        dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
        click.echo(yaml.dump(document, Dumper=dumper, allow_unicode=True), nl=False)
    elif output == "name":
        click.echo("\n".join(printable(f"{answer.resource}/{row.name}") for row in answer.rows))
    else:
        rows = [[r.cluster, r.namespace if all_namespaces else "", r.name, _age(r, answer.time)] for r in answer.rows]
        if len({row.cluster for row in answer.rows}) == 1:
            rows = [["", *row[1:]] for row in rows]
        titles = zip(("CLUSTER", "NAMESPACE", "NAME", "AGE"), zip(*rows, strict=True), strict=True)
        click.echo("\n".join(aligned([[title if any(cells) else "" for title, cells in titles], *rows])))


def _age(row: Found, time: int) -> str:
    try:
        created = datetime.fromisoformat(row.object["metadata"]["creationTimestamp"])
    except (KeyError, TypeError, ValueError):
        return "<unknown>"
    seconds = max(0, int(time / 1000 - created.timestamp()))
    size, unit = next(
        each for each in ((86400, "d"), (3600, "h"), (60, "m"), (1, "s")) if max(seconds, 2) >= 2 * each[0]
    )
    return f"{seconds // size}{unit}"
