"""`kubefold trim`."""

from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from streams.cli import options
from streams.cli.progress import progress
from streams.cli.times import TIME
from streams.errors import UserError

if TYPE_CHECKING:
    from streams.kafka.connection import Connection
    from streams.kafka.events import KafkaLog
    from streams.rules import Rules


@click.command()
@options.logs
@options.kafka()
@options.rules
@click.option("--before", required=True, type=TIME, help="Remove the records received before this time.")
@click.option(
    "--archive",
    type=click.Path(dir_okay=False, path_type=Path),
    show_default="kubefold-archive-NOW.jsonl.gz",
    help="The new file that gets the removed records.",
)
def trim(connection: "Connection", rules: "Rules", before: int, archive: Path | None) -> None:
    """Replace old records by a snapshot in Kafka and an archive file. Give it the workers' --config.

    Every metric keeps its value. Questions about earlier times then need the archive.
    """
    from streams.files.log import write_records
    from streams.kafka import trim as trimming
    from streams.kafka.events import KafkaLog

    archive = archive or Path(f"kubefold-archive-{datetime.now(UTC):%Y%m%dT%H%M%S.%fZ}.jsonl.gz")
    if archive == Path("-"):
        raise UserError("the archive must be on disk before anything is deleted: give --archive the name of a file")
    if archive.exists():
        raise UserError(f"{archive} exists, and may be the only copy of earlier records: name another --archive")
    # With the per-LocalQueue counters in the snapshot, turning them on later still gives their whole past.
    widest = replace(rules, local_queues=True)
    with KafkaLog(connection) as log:
        _require_workers_config(connection, log, widest)
        with progress(log.size(), "trimming") as advance:
            removed = trimming.trim(connection, log, widest.systems, before, partial(write_records, archive), advance)
    click.echo(f"moved {removed:,} records to {archive}" if removed else "no record is that old: nothing to trim")


def _require_workers_config(connection: "Connection", log: "KafkaLog", rules: "Rules") -> None:
    """A snapshot holds the counters of the rules that made it. Any others would start again from zero."""
    from streams.systems.custom import NO_CONFIG
    from streams.worker.inspection import StoredTables

    if live := StoredTables(connection).last_written():
        if live.generation.rules not in (rules.digest, replace(rules, local_queues=False).digest):
            raise UserError(
                "the workers fold with other rules, whose counters this snapshot would lack: use the same kubefold "
                "release and --config as they do, or `kubefold rebuild` with these first"
            )
    elif rules.config.digest == NO_CONFIG.digest and any(
        span.end for place, span in log.spans.items() if place.system == "custom"
    ):
        raise UserError("the log holds configured kinds, whose counters this snapshot would lack: give the --config")
