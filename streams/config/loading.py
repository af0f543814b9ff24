"""The configuration that a command starts with."""

import logging
from collections.abc import Mapping

from streams.errors import UserError
from streams.systems.custom import NO_CONFIG, Config

_SHOWN_AT_START = 10

log = logging.getLogger(__name__)


def load_config(files: Mapping[str, bytes]) -> Config:
    """`files` maps names to contents. Warnings are logged; errors are raised."""
    if not files:
        return NO_CONFIG
    # Imported here: it brings in YAML, which a command without a configuration can do without.
    from streams.config.checking import check_config

    config, findings = check_config(files)
    shown = [str(finding) for finding in findings[:_SHOWN_AT_START]]
    if len(findings) > len(shown):
        shown.append(f"and {len(findings) - len(shown)} more, which `kubefold config check` lists")
    if any(finding.fatal for finding in findings):
        raise UserError("; ".join(shown))
    for line in shown:
        log.warning("%s", line)
    return config
