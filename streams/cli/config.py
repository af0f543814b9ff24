"""`kubefold config`."""

import sys
from functools import partial
from pathlib import Path

import click
import yaml

from streams.cli import options
from streams.config import stored_fields
from streams.config.checking import check_config
from streams.config.presets import preset_files, preset_names
from streams.config.rbac import PolicyRule, cluster_rules, split_rules
from streams.rules import Rules

_list_option = partial(click.option, multiple=True, callback=options.comma_separated, metavar="NAMES")


@click.group()
def config() -> None:
    """Check a configuration, or print a preset, the stored fields or the RBAC. None needs a cluster."""


@config.command()
@click.argument("files", nargs=-1, required=True, type=options.FILE_OR_FOLDER, callback=options.files_in_folders)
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


@config.command()
@click.argument("name", required=False)
def preset(name: str | None) -> None:
    """Print the preset NAME, to copy and change it. Without NAME, list the presets."""
    if name:
        click.echo(b"".join(preset_files([name]).values()), nl=False)
        return
    for each, text in zip(preset_names(), preset_files(preset_names()).values(), strict=True):
        click.echo(f"{each:18}{text.decode().splitlines()[0].removeprefix('# ')}")


@config.command()
@options.rules
@click.option(
    "--format", type=click.Choice(["text", "markdown"]), default="text", help="Text has a line for each field."
)
@click.argument("kind", default="")
def fields(rules: Rules, format: str, kind: str) -> None:
    """Print the fields that the log stores of each kind, or of KIND."""
    lines = stored_fields.as_markdown if format == "markdown" else stored_fields.as_lines
    click.echo("\n".join(lines(stored_fields.stored_kinds(rules, kind))))


@config.command()
@options.rules
@_list_option("--systems", help="As for `watch`. Give `custom` for only what --config declares.")
@_list_option("--namespaces", help="As for `watch`. Each gets a Role; the ClusterRole keeps what has no namespace.")
@_list_option("--cluster-scoped", help="With --namespaces: your own resources that have none, as PLURAL.GROUP.")
@click.option("--name", default="kubefold", help="Of the roles.")
def rbac(
    rules: Rules, systems: tuple[str, ...], namespaces: tuple[str, ...], cluster_scoped: tuple[str, ...], name: str
) -> None:
    """Print the least ClusterRole that a watcher with these options needs.

    A resource's name is `resourcePlural` if the file gives one, else the usual plural of its kind.
    """
    from streams.watch.watcher import chosen_systems

    watched = chosen_systems(rules, systems)
    if namespaces:
        named = [(group, plural) for plural, _, group in (each.partition(".") for each in cluster_scoped)]
        wide, narrow = split_rules(watched, rules.config, named)
    else:
        wide, narrow = cluster_rules(watched, rules.config), []
    roles = [_role("ClusterRole", wide, name=name)]
    roles += [_role("Role", narrow, name=name, namespace=each) for each in sorted(set(namespaces)) if narrow]
    click.echo(yaml.safe_dump_all(roles, sort_keys=False, default_flow_style=None), nl=False)


def _role(kind: str, rules: list[PolicyRule], **metadata: str) -> dict[str, object]:
    return {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": kind, "metadata": metadata, "rules": rules}
