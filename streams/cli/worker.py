"""`kubefold worker`."""

from typing import TYPE_CHECKING

import click

from streams.cli import options, page, serving
from streams.cli.logs import same_logging

if TYPE_CHECKING:
    from streams.exposition.tables import Export
    from streams.kafka.connection import Connection
    from streams.rules import Rules
    from streams.web.server import Endpoint


@click.command()
@options.logs
@options.kafka()
@serving.web()
@options.rules
@options.export
@options.data_dir
def worker(connection: "Connection", endpoint: "Endpoint", rules: "Rules", export: "Export", data_dir: object) -> None:
    """Fold the topics into tables, and serve them at /metrics.

    Run as many as you like, all with the same --config: they share the work, and each serves the whole answer.
    """
    from streams.web.server import process_registry
    from streams.worker.worker import Worker

    stop = serving.stop_on_signals()
    folding = Worker(connection, rules, export, same_logging())
    folding.run(endpoint, process_registry(), page.beside(folding, endpoint, export), stop)
