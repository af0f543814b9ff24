"""`kubefold broker`."""

from pathlib import Path

import click

from streams.cli import options, serving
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
    with serving.interruptible(), Broker(data_dir, *listen) as kafka:
        click.echo(kafka.address)
        kafka.wait()
