"""Your own metrics on any resource, from `--config`. docs/custom-metrics.md describes the file."""

from streams.systems.custom.definitions import Config
from streams.systems.custom.folding import CustomSystem

__all__ = ["NO_CONFIG", "Config", "CustomSystem", "system"]

NO_CONFIG = Config()


def system(config: Config) -> CustomSystem:
    return CustomSystem(config)
