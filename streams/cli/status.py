"""`kubefold status`."""

from collections.abc import Iterator
from dataclasses import asdict
from datetime import UTC, datetime
from time import time
from typing import TYPE_CHECKING

import click
import orjson
from tqdm import tqdm

from streams.cli import options
from streams.exposition.columns import table_lines

if TYPE_CHECKING:
    from streams.kafka.connection import Connection
    from streams.worker.status import Status


@click.command()
@options.kafka()
@click.option("--format", "output_format", default="table", type=click.Choice(["table", "json"]))
def status(connection: "Connection", output_format: str) -> None:
    """Show how current each source is, each partition's size and lag, and what could not be read."""
    from streams.worker import status as statuses

    found, now = statuses.status(connection), time()
    if output_format == "json":
        sources = [{**asdict(source), "stale": source.is_stale(now)} for source in found.sources]
        click.echo(orjson.dumps({**asdict(found), "sources": sources}, option=orjson.OPT_INDENT_2))
    else:
        click.echo("\n\n".join(_paragraphs(found, now)))


def _paragraphs(found: "Status", now: float) -> Iterator[str]:
    if found.generation is None:
        yield "No worker has written tables yet, so nothing is known of the sources: start `kubefold worker`."
    elif found.sources:
        yield _table(
            ["CLUSTER", "SYSTEM", "RESOURCE", "SCOPE", "STATE", "CURRENT UP TO", "GAPS"],
            [
                [
                    source.cluster or "-",
                    source.system,
                    source.resource,
                    source.scope or "all",
                    "stale" if source.is_stale(now) else source.state,
                    _moment(source.current, now),
                    source.gaps,
                ]
                for source in found.sources
            ],
        )
    yield _table(
        ["TOPIC", "PARTITION", "RECORDS", "SIZE", "LAG", "MALFORMED"],
        [
            [each.topic, each.partition, each.end - each.start, _size(each.bytes), each.lag, each.malformed]
            for each in found.partitions
        ],
    )
    for each in found.partitions:
        if each.stopped:
            yield f"{each.topic} partition {each.partition} has STOPPED, and its series are not served: {each.stopped}"
    places = [[each.topic, each.partition, *place] for each in found.partitions for place in each.malformed_at]
    if places:
        yield _table(["MALFORMED RECORD IN", "PARTITION", "OFFSET", "CAUSE"], places)
    if found.invalid:
        yield "\n".join(map(str, found.invalid))
    records = sum(each.end - each.start for each in found.partitions)
    sizes = [each.bytes for each in found.partitions if each.bytes is not None]
    yield f"The log holds {records:,} records" + (f" in {_size(sum(sizes))}, before replication." if sizes else ".")


def _table(headers: list[str], rows: list[list[object]]) -> str:
    return "\n".join(table_lines([headers, *rows]))


def _moment(seconds: float | None, now: float) -> str:
    if seconds is None:
        return "never"
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%SZ} ({max(0, now - seconds):,.0f} s ago)"


def _size(count: int | None) -> str:
    return "?" if count is None else tqdm.format_sizeof(count, "B")
