"""`kubefold replay`."""

import logging
import sys

import click

from streams.cli import options, source
from streams.cli.times import TIME
from streams.exposition.invalid import invalid_values
from streams.exposition.tables import Export, render, table_of
from streams.fold.state import State
from streams.history.timeline import until
from streams.systems import kueue


@click.command()
@click.option("--at", type=TIME, help="A past moment, such as 2026-03-01T12:00:00Z or 36h; its own events count.")
@source.log
@options.export
def replay(log: source.Log, export: Export, at: int | None) -> None:
    """Fold the log, and print what /metrics would serve.

    FILES hold kubectl's JSON or YAML, or an export, and may be gzipped; - is standard input.
    With --broker too, they are read first, as archives of what was trimmed from it.
    """
    state = State(log.rules.systems)
    state.fold(until(log.records(state_from=source.NOW if at is None else at, until=at), at))
    source.warn_of_late_metrics(state)
    tables = [table_of(state)]
    for invalid in invalid_values(tables):
        logging.getLogger(__name__).warning("%s", invalid)
    sys.stdout.buffer.writelines(render(tables, export))
    sys.stdout.buffer.flush()
    for shard in state.shards.values():
        if shard.system.name == "kueue" and not shard.sequencer.sources:  # A watcher reports what it cannot see.
            for sentence in kueue.blind_spots(shard.engine.series.read):
                place = f" of cluster {shard.cluster}" if shard.cluster else ""
                logging.getLogger(__name__).warning("in the files%s, %s", place, sentence)
