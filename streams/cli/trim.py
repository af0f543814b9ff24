"""`kubefold trim`."""

import sys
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
    from streams.kafka.trim import Cut
    from streams.rules import Rules

# The records of two watchers overtake each other by this much at most. The next trim takes them, so it is no finding.
_CLOCK_SKEW_MS = 60_000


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

    Every metric keeps its value. Questions about earlier times then need the archive. If a newer record
    keeps older ones in the log, it says so and exits 1.
    """
    from streams.files.log import write_records
    from streams.kafka.events import KafkaLog
    from streams.kafka.trim import find_cuts, remove_before

    archive = archive or Path(f"kubefold-archive-{datetime.now(UTC):%Y%m%dT%H%M%S.%fZ}.jsonl.gz")
    if archive == Path("-"):
        raise UserError("the archive must be on disk before anything is deleted: give --archive the name of a file")
    if archive.exists():
        raise UserError(f"{archive} exists, and may be the only copy of earlier records: name another --archive")
    with KafkaLog(connection) as log:
        require_workers_config(connection, log, rules)
        with progress(log.size(), "reading") as advance:
            cuts = find_cuts(log, before, advance=advance)
        offsets = {place: cut.offset for place, cut in cuts.items()}
        with progress(sum(offsets[place] - span.start for place, span in log.spans.items()), "trimming") as advance:
            removed = remove_before(connection, log, rules, offsets, partial(write_records, archive), advance)
    blocked = {place: cut for place, cut in cuts.items() if cut.held_back}
    if removed:
        click.echo(f"moved {removed:,} records to {archive}")
    elif not blocked:
        click.echo("no record is that old: nothing to trim")
    for place, cut in blocked.items():
        click.echo(_held_back(f"{connection.layout.events(place.system)} partition {place.partition}", cut))
    if any(cut.oldest < before - _CLOCK_SKEW_MS for cut in blocked.values()):
        sys.exit(1)


def _held_back(partition: str, cut: "Cut") -> str:
    from streams.history.timeline import timestamp

    assert cut.blocker
    clusters = ", ".join(map(repr, sorted(cut.held_back)))
    return (
        f"{cut.held_back.total():,} older records of cluster {clusters} stay in {partition}: Kafka deletes only from "
        f"the start, and they follow a record of cluster {cut.blocker.cluster!r} from {timestamp(cut.blocker.time)}. "
        "A later --before will remove them."
    )


def require_workers_config(connection: "Connection", log: "KafkaLog", rules: "Rules") -> None:
    """A snapshot holds the counters of the rules that made it. Any others would start again from zero."""
    from streams.kafka.workers import has_counters_of, require_same_rules
    from streams.worker.inspection import StoredTables

    if require_same_rules(connection, rules):
        return
    if last := StoredTables(connection).last_generation():
        if not has_counters_of(rules, last):
            raise UserError(
                "the workers last folded with other rules, whose counters this snapshot would lack: use the same "
                "kubefold release and --config as they did, or `kubefold rebuild` with these first"
            )
    elif not rules.config.resources and any(span.end for place, span in log.spans.items() if place.system == "custom"):
        raise UserError("the log holds configured kinds, whose counters this snapshot would lack: give the --config")
