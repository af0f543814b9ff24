"""Every system that kubefold folds. Each has a topic, an agent and a table."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cache, cached_property
from hashlib import sha256

from streams import plugins
from streams.api.fields import covers
from streams.api.metrics import Metric
from streams.api.system import System
from streams.code_digest import code_digest
from streams.engine import health
from streams.systems import capsule, custom, katib, kueue, nfd, sampled, scheduler
from streams.systems.custom.folding import split_kind_id

# Every system is folded by these modules, and by what they import.
_CORE = ("streams.fold.state", "streams.fold.checkpoint", "streams.sequence.codec")


@dataclass(frozen=True)
class Rules:
    """All that decides what a log folds to: this code, and these settings."""

    local_queues: bool = False
    config: custom.Config = custom.NO_CONFIG
    kueue_labels: tuple[str, ...] = ()
    plugins: tuple[System, ...] | None = None  # None for those that are installed

    def __reduce__(self) -> tuple[type["Rules"], tuple[object, ...]]:
        """A child process gets the settings, and builds the systems from them itself."""
        return Rules, tuple(getattr(self, field.name) for field in fields(self))

    @cached_property
    def systems(self) -> Mapping[str, System]:
        built_in = (
            katib.SYSTEM,
            capsule.SYSTEM,
            kueue.system(local_queues=self.local_queues, labels=self.kueue_labels),
            nfd.SYSTEM,
            scheduler.SYSTEM,
        )
        configured, samples = custom.system(self.config), sampled.system()
        owning = list(built_in)
        for plugin in plugins.installed() if self.plugins is None else self.plugins:
            others = [*owning, configured, samples]
            plugins.check(plugin, others, [*health.ALL, *(metric for each in others for metric in each.metrics)])
            owning.append(plugin)
        hosts = [_hosting(system, configured, owning[:index]) for index, system in enumerate(owning)]
        return {system.name: system for system in (*hosts, configured, samples)}

    def metrics(self) -> Iterator[Metric]:
        for system in self.systems.values():
            yield from system.metrics
        yield from health.METRICS

    @cached_property
    def digests(self) -> Mapping[str, str]:
        """For each system, a name for all that decides its state. While that stays, its checkpoints are good."""
        return {name: self._digest_of(system) for name, system in self.systems.items()}

    def _digest_of(self, system: System) -> str:
        modules, settings = [*_CORE, system.module], []
        if system.name == "kueue":
            settings.append(f"{self.local_queues} {self.kueue_labels}")
        if system.name == "custom":
            settings.append(replace(self.config, helps={}).digest)
        for guest in system.guests:
            assert isinstance(guest.system, custom.CustomSystem)
            # A family's declaration follows from all of its definitions, also from those for other kinds.
            names = {each.name for each in guest.system.definitions(*split_kind_id(guest.id))}
            settings += guest.id, guest.label, *(each.digest for each in self.config.definitions if each.name in names)
            modules.append("streams.systems.custom")
        return _short(code_digest(modules, _prose()), *settings)

    @cached_property
    def digest(self) -> str:
        """Names these rules. What follows the dot covers the help texts and the form of the totals."""
        # A guest's fields each have a series of health, but those that no metric reads are in no checkpoint.
        stored = (field for system in self.systems.values() for guest in system.guests for field in guest.kind.fields)
        wording = code_digest(["streams.exposition.series"], _prose()), *(metric.help for metric in self.metrics())
        return f"{_short(*self.digests.values(), *stored)}.{_short(*wording)[:6]}"

    def folds_like(self, digest: str) -> bool:
        """Whether the rules of that `digest` give the same series as these."""
        return digest.partition(".")[0] == self.digest.partition(".")[0]


@cache
def _prose() -> frozenset[str]:
    """The texts in the code that only describe metrics."""
    return frozenset(text for each in Rules(local_queues=True).metrics() for text in (each.help, each.differs) if text)


def _short(*parts: str) -> str:
    return sha256(repr(parts).encode()).hexdigest()[:12]


def _hosting(system: System, configured: custom.CustomSystem, earlier: Sequence[System]) -> System:
    """A kind is logged once, so a system also stores and folds what the configuration wants of its kinds.

    Of several systems with one kind the first does that, so installing a plug-in moves nothing.
    """
    hosted = [kind for kind in system.kinds if not any(other.kind(kind.id) for other in earlier)]
    guests = [guest for kind in hosted for guest in configured.guests_of(kind)]
    kinds = []
    for kind in system.kinds:
        versions = [guest.kind.versions[0] for guest in guests if guest.host is kind]
        named = {field for each in versions for field in configured.named_fields(kind.group, each, kind.name)}
        wanted = {field for field in named if not any(covers(have, field, kind.name) for have in kind.fields)}
        kinds.append(replace(kind, fields=tuple(sorted({*kind.fields, *wanted}))) if wanted else kind)
    return replace(system, kinds=kinds, guests=guests)
