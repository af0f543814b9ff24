"""Which workers run. Those of one generation of tables form a consumer group that is named after it."""

from dataclasses import replace
from typing import NamedTuple, Self

from streams.errors import UserError
from streams.kafka.admin import Admin
from streams.kafka.connection import Connection
from streams.rules import Rules


class Generation(NamedTuple):
    """Tables that may be mixed: folded by the same rules, from the same topics, since the same rebuild."""

    rules: str
    log: str
    rebuild: int

    def __str__(self) -> str:
        return f"{self.rules}-{self.log}-{self.rebuild}"

    @classmethod
    def parse(cls, text: str) -> Self | None:
        match text.split("-"):
            case [rules, log, rebuild] if rebuild.isdecimal():
                return cls(rules, log, int(rebuild))
        return None


def running_generations(connection: Connection) -> list[Generation]:
    with Admin(connection) as admin:
        groups = admin.groups_with_members()
    names = (group.removeprefix(connection.layout.group_prefix) for group in groups)
    return sorted(filter(None, map(Generation.parse, names)))


def require_same_rules(connection: Connection, rules: Rules) -> bool:
    """Raise if a running worker has counters that a snapshot by `rules` would lack. False means that none runs."""
    running = running_generations(connection)
    for generation in running:
        if not has_counters_of(rules, generation):
            raise UserError(
                f"a running worker folds with other rules (generation {generation}), whose counters this snapshot "
                "would lack: use the same kubefold release, --config and --kueue-label as it does, or stop it"
            )
    return bool(running)


def has_counters_of(rules: Rules, generation: Generation) -> bool:
    """A snapshot always has the per-LocalQueue counters, and those of a worker without a configuration."""
    covered = (
        each
        for flag in (False, True)
        for each in (replace(rules, local_queues=flag), Rules(flag, kueue_labels=rules.kueue_labels))
    )
    return any(each.folds_like(generation.rules) for each in covered)
