"""Every system that kubefold folds. Each has a topic, an agent and a table."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import sha256
from pathlib import Path

from streams.api.fields import covers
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
        built_in = (
            katib.SYSTEM,
            capsule.SYSTEM,
            kueue.system(local_queues=self.local_queues),
            nfd.SYSTEM,
            scheduler.SYSTEM,
        )
        configured = custom.system(self.config)
        owners = Counter(kind.id for system in built_in for kind in system.kinds)
        hosts = [_hosting(system, configured, owners) for system in built_in]
        return {system.name: system for system in (*hosts, configured, sampled.system())}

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


def _hosting(system: System, configured: custom.CustomSystem, owners: Mapping[str, int]) -> System:
    """A kind is logged once, so a system also stores and folds what the configuration wants of its kinds.

    Namespaces have no one owner, and so stay in `custom`.
    """
    guests = [guest for kind in system.kinds if owners[kind.id] == 1 for guest in configured.guests_of(kind)]
    kinds = []
    for kind in system.kinds:
        versions = [guest.kind.versions[0] for guest in guests if guest.host is kind]
        named = {field for each in versions for field in configured.named_fields(kind.group, each, kind.name)}
        wanted = {field for field in named if not any(covers(have, field, kind.name) for have in kind.fields)}
        kinds.append(replace(kind, fields=tuple(sorted({*kind.fields, *wanted}))) if wanted else kind)
    return replace(system, kinds=kinds, guests=guests)
