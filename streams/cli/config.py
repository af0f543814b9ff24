"""`kubefold config`."""

import sys
from pathlib import Path

import click
import yaml

from streams.cli import options
from streams.systems.custom import rbac as rights
from streams.systems.custom.checking import check_config
from streams.systems.registry import Rules


@click.group()
def config() -> None:
    """Check a configuration file, or print the RBAC that it needs. Neither needs a cluster."""


@config.command()
@click.argument("files", nargs=-1, required=True, type=options.EXISTING_FILE)
def check(files: tuple[Path, ...]) -> None:
    """Name the file, line and cause of each mistake. FILES are checked together, as --config would load them.

    Exits with 1 if there is any. An error stops kubefold from starting; a warning does not.
    """
    loaded, findings = check_config({str(path): path.read_bytes() for path in files})
    for finding in findings:
        click.echo(finding)
    if findings:
        sys.exit(1)
    click.echo(
        f"ok: metrics {len(loaded.helps)}, kinds {len(loaded.resources)}, sampling targets {len(loaded.targets)}"
    )
