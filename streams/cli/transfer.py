"""`kubefold publish` and `kubefold export`."""

import logging
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryFile

import click

from streams.cli import options, source
from streams.cli.progress import progress
from streams.clock import now_ms
from streams.files.log import record_line, write_records
from streams.kafka.admin import Admin
from streams.kafka.connection import Connection
from streams.kafka.writer import Message, Writer, message_for
from streams.rules import Rules
from streams.sequence import codec
from streams.sequence.records import Record, Seen

log = logging.getLogger(__name__)

_CLOCK_SKEW_MS = 86_400_000


@click.command()
@click.argument("files", nargs=-1, required=True, type=source.FILE)
@options.kafka()
@options.cluster
@options.rules
def publish(files: tuple[Path, ...], connection: Connection, cluster: str, rules: Rules) -> None:
    """Put FILES on the topics, which are created if need be.

    FILES hold kubectl's JSON or YAML, or an export, and may be gzipped; - is standard input. They are
    read to the end first, so if any is malformed nothing is published. Fields that may hold secrets are left out.
    """
    with TemporaryFile() as checked:
        count = 0
        for record in _not_in_the_future(source.file_records(files, rules, cluster, redacted=True)):
            checked.write(record_line(record))
            count += 1
        checked.seek(0)
        with Admin(connection) as admin:
            admin.ensure_topics()

        def messages() -> Iterator[Message]:
            with progress(count, "publishing") as advance:
                for line in checked:
                    yield message_for(codec.decode(line), connection.layout)
                    advance(1)

        with Writer(connection) as writer:
            writer.write(messages())
    log.info("published %d records", count)


def _not_in_the_future(records: Iterator[Record]) -> Iterator[Record]:
    """A fold's time never runs backwards, so one mistyped year would stop it, and `trim`, until that year came."""
    now, moved = now_ms(), 0
    for record in records:
        if record.time > now + _CLOCK_SKEW_MS and (type(record) is Seen or getattr(record, "epoch", None) == 0):
            record.time, moved = now, moved + 1
        yield record
    if moved:
        log.warning("%d objects have timestamps in the future, and are logged as received now", moved)


@click.command()
@options.kafka()
@click.option("--output", "-o", default="-", type=source.OUTPUT, help="The file; gzipped if its name ends in .gz.")
def export(connection: Connection, output: Path) -> None:
    """Write the whole log as JSON Lines, which `replay` and `publish` read."""
    log.info("exported %d records", write_records(output, source.kafka_records(connection)))
