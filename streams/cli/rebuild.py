"""`kubefold rebuild` and `kubefold verify`."""

import logging
import os
import sys
from typing import TYPE_CHECKING

import click

from streams.cli import options
from streams.cli.logs import same_logging
from streams.cli.progress import progress
from streams.errors import UserError

if TYPE_CHECKING:
    from streams.kafka.connection import Connection
    from streams.rules import Rules
    from streams.worker.replica import Replica

log = logging.getLogger(__name__)

_jobs = click.option(
    "--jobs",
    default=lambda: os.cpu_count() or 1,
    show_default="the number of cores",
    type=click.IntRange(1),
    help="How many partitions to fold at once. Each needs memory for its live objects.",
)


@click.command()
@options.logs
@options.kafka()
@options.rules
@click.option("--dry-run", is_flag=True, help="Only print the series that would change, as old -> new.")
@click.option("--accept-loss", is_flag=True, help="Go on although records are gone. Stop the watchers first.")
@_jobs
def rebuild(connection: "Connection", rules: "Rules", dry_run: bool, accept_loss: bool, jobs: int) -> None:
    """Recompute the tables from the topics. Give it the workers' --config.

    Running workers answer from the old tables until the new ones have caught up.
    """
    from streams.kafka.admin import Admin
    from streams.kafka.events import KafkaLog
    from streams.worker import control
    from streams.worker import rebuild as rebuilding
    from streams.worker.inspection import StoredTables
    from streams.worker.parallel import Pool

    if dry_run and accept_loss:
        raise UserError("--accept-loss writes to the log, so it cannot be a --dry-run")
    stored = StoredTables(connection)
    if dry_run:
        changes = _compare(stored.of_rules(rules.digest) or stored.last_written(), connection, rules, jobs)
        log.info("%d series would change", len(changes))
        return
    with Admin(connection) as admin:
        admin.ensure_topics()
    if accept_loss:
        for place in rebuilding.accept_loss(connection):
            log.warning("the counters of partition %s start again", place)
        log.warning("now start the watchers, which will list every object again")
    else:
        control.check_identity(connection.layout, stored.stored_identity, stored.identity)
    with KafkaLog(connection) as kafka_log, progress(kafka_log.size(), "rebuilding") as advance:
        rebuilding.rebuild(Pool(connection, jobs, same_logging()), rules, kafka_log, stored.rebuild, advance)
    click.echo(f"rebuilt the tables from {kafka_log.size():,} records")


@click.command()
@options.logs
@options.kafka(required=False)
@options.store(help="Check this store instead: a folder, or s3://BUCKET/PREFIX.")
@options.rules
@_jobs
def verify(connection: "Connection", store: str | None, rules: "Rules", jobs: int) -> None:
    """Compare the live tables with a fresh replay at the same offsets. Give it the workers' --config.

    If they differ it prints the series, as live -> replayed, and exits 1. A worker must be running.

    With --store it checks that store's files and tables, and with --broker too that it has what Kafka has.
    """
    # KUBEFOLD_STORE in the environment must not turn `verify --broker` into another check.
    if store and (options.is_typed("store") or not connection.broker):
        _verify_store(store, connection if connection.broker else None)
        return
    if not connection.broker:
        raise UserError("name what to verify: --broker for the live tables, or --store")
    from streams.worker.inspection import served_tables

    live = served_tables(connection, rules)
    if _compare(live, connection, rules, jobs):
        sys.exit(1)
    click.echo(f"the tables equal a replay of the log, up to record {sum(live.offsets().values()):,}")


def _verify_store(url: str, connection: "Connection | None") -> None:
    from streams.archive.verification import findings
    from streams.store.store import Store

    store = Store(url)
    manifest = store.newest()
    with progress(None, "verifying") as advance:
        found = list(findings(store, manifest, connection, advance))
    count = sum(file.rows for file in manifest.records)
    sound = f"the store's {len(manifest.files()):,} files and {count:,} records are sound"
    click.echo("\n".join(found) or sound + (", and it has Kafka's up to where it has read" if connection else ""))
    sys.exit(1 if found else 0)


def _compare(live: "Replica | None", connection: "Connection", rules: "Rules", jobs: int) -> list[str]:
    from streams.kafka.events import KafkaLog
    from streams.worker.parallel import Pool
    from streams.worker.rebuild import differences

    with KafkaLog(connection) as kafka_log, progress(kafka_log.size(), "replaying") as advance:
        found = differences(Pool(connection, jobs, same_logging()), live, rules, kafka_log, advance)
    for line in found:
        click.echo(line)
    return found
