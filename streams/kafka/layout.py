"""Which topics there are, and with which settings."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from streams.rules import Rules
from streams.sequence.partitions import PARTITIONS, Place

MAX_MESSAGE_BYTES = 4 << 20  # a compressed batch with the largest object that the codec lets through

_KEEP_ALL = {
    "cleanup.policy": "delete",
    "retention.ms": "-1",
    "retention.bytes": "-1",
    "max.message.bytes": str(MAX_MESSAGE_BYTES),
    "unclean.leader.election.enable": "false",
}
_KEEP_LATEST = {"cleanup.policy": "compact", "unclean.leader.election.enable": "false"}
# Only closed segments are compacted, and a restart reads all that is not.
_COMPACT_SOON = {"segment.ms": "600000", "segment.bytes": str(64 << 20), "delete.retention.ms": "600000"}


class Topic(NamedTuple):
    name: str
    partitions: int
    required: Mapping[str, str]  # anything else would lose data
    advised: Mapping[str, str]

    def settings(self, replicas: int) -> dict[str, str]:
        return {**self.required, **self.advised, "min.insync.replicas": str(max(1, replicas - 1))}


@dataclass(frozen=True)
class Layout:
    prefix: str = "kubefold"
    missing_plugins: tuple[str, ...] = ()  # systems that the log has and this process lacks, for `export` to copy

    @cached_property
    def tables(self) -> Mapping[str, str]:
        known = {name: system.table for name, system in Rules().systems.items()}
        return known | {name: name for name in self.missing_plugins}

    @cached_property
    def places(self) -> list[Place]:
        return [Place(system, partition) for system in self.tables for partition in range(PARTITIONS)]

    def events(self, system: str) -> str:
        return f"{self.prefix}.events.{system}"

    def changelog(self, system: str) -> str:
        return f"{self.prefix}.{self.tables[system]}-changelog"

    @property
    def snapshots(self) -> str:
        """Part of the log: each snapshot stands for records that `trim` has removed."""
        return f"{self.prefix}.snapshots"

    @property
    def positions(self) -> str:
        """Where each watcher has got to."""
        return f"{self.prefix}.positions"

    @property
    def control(self) -> str:
        """The number of the latest rebuild."""
        return f"{self.prefix}.control"

    @property
    def group_prefix(self) -> str:
        return f"{self.prefix}.workers."

    def topics(self) -> list[Topic]:
        return [
            *(Topic(self.events(system), PARTITIONS, _KEEP_ALL, {}) for system in self.tables),
            *(Topic(self.changelog(system), PARTITIONS, _KEEP_LATEST, _COMPACT_SOON) for system in self.tables),
            *(Topic(name, 1, _KEEP_LATEST, _COMPACT_SOON) for name in (self.snapshots, self.positions, self.control)),
        ]
