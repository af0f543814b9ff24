"""Every system that kubefold folds. Each has a topic, an agent and a table."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from pathlib import Path

from streams.api.metrics import Metric
from streams.api.system import System
from streams.engine import health
from streams.systems import capsule, custom, katib, kueue, nfd, sampled, scheduler


@dataclass(frozen=True)
class Rules:
    """All that decides what a log folds to: this code, and these settings."""

    local_queues: bool = False
    config: custom.Config = custom.NO_CONFIG

    @cached_property
    def systems(self) -> Mapping[str, System]:
        systems = (
            katib.SYSTEM,
            capsule.SYSTEM,
            kueue.system(local_queues=self.local_queues),
            nfd.SYSTEM,
            scheduler.SYSTEM,
            custom.system(self.config),
            sampled.system(),
        )
        return {system.name: system for system in systems}

    def metrics(self) -> Iterator[Metric]:
        for system in self.systems.values():
            yield from system.metrics
        yield from health.METRICS

    @cached_property
    def digest(self) -> str:
        """Names these rules. It covers the folds' source, so no one can forget to raise a version number."""
        digest = sha256(f"{self.local_queues} {self.config.digest}".encode())
        root = Path(__file__).parent
        sources = [
            path
            for folder in ("api", "sequence", "engine", "fold", "systems")
            for path in root.glob(f"{folder}/**/*.py")
        ]
        for path in sorted([*sources, root / "exposition/lines.py"]):
            digest.update(path.read_bytes())
        return digest.hexdigest()[:12]
