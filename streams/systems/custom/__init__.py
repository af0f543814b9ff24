"""Your own metrics on any resource, from `--config`. docs/custom-metrics.md describes the file."""

import logging
from collections.abc import Mapping

from streams.errors import UserError
from streams.systems.custom.definitions import Config
from streams.systems.custom.folding import CustomSystem

__all__ = ["NO_CONFIG", "Config", "load_config", "system"]

NO_CONFIG = Config()
_SHOWN_AT_START = 10

log = logging.getLogger(__name__)


def system(config: Config) -> CustomSystem:
    return CustomSystem(config)


def load_config(files: Mapping[str, bytes]) -> Config:
    """`files` maps names to contents. Warnings are logged; errors are raised."""
    if not files:
        return NO_CONFIG
    # Imported here: it brings in YAML, and the registry, which imports this package.
    from streams.systems.custom.checking import check_config

    config, findings = check_config(files)
    shown = [str(finding) for finding in findings[:_SHOWN_AT_START]]
    if len(findings) > len(shown):
        shown.append(f"and {len(findings) - len(shown)} more, which `kubefold config check` lists")
    if any(finding.fatal for finding in findings):
        raise UserError("; ".join(shown))
    for line in shown:
        log.warning("%s", line)
    return config
