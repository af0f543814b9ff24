"""`kubefold broker`."""

import signal
from contextlib import suppress
from pathlib import Path

import click

from streams.cli import options
from streams.local.kafka import Broker


@click.command()
@click.option(
    "--listen",
    default="127.0.0.1:9092",
    type=options.Address(),
    help="Port 0 picks a free one. Whoever can reach this address can read and write every topic.",
)
@options.data_dir
def broker(listen: tuple[str, int], data_dir: Path) -> None:
    """Run a private single-node Apache Kafka until Ctrl-C, and print its address once it is ready.

    The first run installs Java and Kafka into the user's cache.
    """
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, signal.default_int_handler)
    with suppress(KeyboardInterrupt), Broker(data_dir, *listen) as kafka:
        click.echo(kafka.address)
        kafka.wait()
