"""`kubefold publish` and `kubefold export`."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryFile

import click

from streams.batches import batches
from streams.cli import options, source
from streams.cli.progress import progress
from streams.errors import UserError
from streams.files.log import record_line, write_records
from streams.files.reading import BUFFER_BYTES
from streams.kafka.admin import Admin, MissingTopic
from streams.kafka.connection import Connection
from streams.kafka.reader import Reader
from streams.kafka.writer import Message, Writer
from streams.rules import Rules
from streams.sequence.partitions import place_of_record
from streams.watch.logged_kinds import kinds_in_custom
from streams.watch.publishing import Claims

log = logging.getLogger(__name__)


@click.command()
@click.argument("files", nargs=-1, required=True, type=source.FILE)
@options.kafka()
@options.cluster
@options.rules
@source.as_of
def publish(files: tuple[Path, ...], connection: Connection, cluster: str, rules: Rules, as_of: int | None) -> None:
    """Put FILES on the topics, which are created if need be.

    FILES hold kubectl's JSON or YAML, or an export, and may be gzipped; - is standard input. They are
    read to the end first, so if any is malformed nothing is published. Fields that may hold secrets are left out.
    A cluster name that a watcher has taken accepts only exports of that same cluster.
    """
    claims, in_custom = Claims(), set()
    if any(system.guests for system in rules.systems.values()):
        with suppress(MissingTopic):
            in_custom = kinds_in_custom(connection, cluster)
    with TemporaryFile(buffering=BUFFER_BYTES) as checked:
        count = 0
        for record in source.file_records(files, rules, cluster, as_of, redacted=True, in_custom=in_custom):
            claims.note(record)
            system, partition = place_of_record(record)
            checked.write(b"%b %d %b" % (system.encode(), partition, record_line(record)))
            count += 1
        checked.seek(0)
        with Admin(connection) as admin:
            admin.ensure_topics()
        with Reader(connection) as reader:
            claims.check(reader.latest(connection.layout.positions))

        def messages() -> Iterator[Message]:
            with progress(count, "publishing") as advance:
                for lines in batches(checked, 1000):
                    for system, partition, value in (line[:-1].split(b" ", 2) for line in lines):
                        yield Message(connection.layout.events(system.decode()), int(partition), None, value)
                    advance(len(lines))

        with Writer(connection) as writer:
            writer.write(messages())
    log.info("published %d records", count)


@click.command()
@options.store()
@options.kafka(required=False)
@click.option("--cluster", default="", type=options.CLUSTER_NAME, help="Only this cluster's records.")
@click.option("--output", "-o", default="-", type=source.OUTPUT, help="The file; gzipped if its name ends in .gz.")
def export(store: str | None, connection: Connection, cluster: str, output: Path) -> None:
    """Write the whole log, from Kafka or a store or both, as JSON Lines, which `replay` and `publish` read."""
    if not (store or connection.broker):
        raise UserError("name the log to export: --broker, --store or both")
    if connection.broker:
        with Admin(connection) as admin:
            layout = replace(connection.layout, missing_plugins=admin.missing_plugins())
        connection = replace(connection, layout=layout)
    records = source.open_log((), store, connection, cluster, Rules(), None).records(every_system=True)
    log.info("exported %d records", write_records(output, records))
