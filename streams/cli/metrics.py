"""`kubefold metrics`."""

from dataclasses import replace

import click
import msgspec

from streams.cli import options
from streams.exposition import catalogue, reference
from streams.exposition.tables import Export
from streams.rules import Rules


@click.command()
@click.option(
    "--format",
    "output_format",
    default="table",
    type=click.Choice(["table", "json", "markdown"]),
    help="JSON is a catalogue for `kubefold check`. Markdown always includes the per-LocalQueue families.",
)
@options.rules
@options.export
def metrics(output_format: str, rules: Rules, export: Export) -> None:
    """List the metrics that kubefold exports, each with its mark: exact, derived or sampled."""
    entries = catalogue.declared(replace(rules, local_queues=True) if output_format == "markdown" else rules, export)
    if output_format == "markdown":
        click.echo(reference.markdown(entries), nl=False)
    elif output_format == "json":
        click.echo(msgspec.json.format(msgspec.json.encode(catalogue.CatalogueFile(entries))))
    else:
        click.echo(reference.table(entries), nl=False)
