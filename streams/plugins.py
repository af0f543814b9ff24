"""Systems that installed packages add, through the entry point group `kubefold.systems`."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from importlib.metadata import entry_points

from streams.api.fields import covers, field_name
from streams.api.metrics import Metric, RuleError
from streams.api.system import System
from streams.api.views import paths_read
from streams.errors import UserError

GROUP = "kubefold.systems"
_NAME = re.compile(r"[a-z][a-z0-9_]{0,49}")
_METRIC_NAME = re.compile(r"[a-zA-Z_:][a-zA-Z0-9_:]*")
_LABEL_NAME = re.compile(r"(?!__)[a-zA-Z_][a-zA-Z0-9_]*")
_RESERVED_NAMES = ("all", "health")  # `--systems` and the reference use these.


@cache
def installed() -> tuple[System, ...]:
    """One that cannot be loaded is an error: going on without it would drop its series in silence."""
    systems = []
    for point in sorted(entry_points(group=GROUP), key=lambda point: point.name):
        try:
            system = point.load()
            if not isinstance(system, System):
                raise TypeError(f"it is a {type(system).__name__}, not a System")
        except Exception as error:
            raise UserError(f"cannot load the plug-in {point.value} ({error!r}): mend or uninstall it") from None
        system.module = point.module
        systems.append(system)
    return tuple(systems)


def check(plugin: System, others: Sequence[System], metrics: Sequence[Metric]) -> None:
    """Refuse what would spoil a scrape, take another system's topic, or always read as absent."""
    for mistake in _mistakes(plugin, others, metrics):
        raise RuleError(f"the system {plugin.name!r} cannot be used: {mistake}")


def _mistakes(plugin: System, others: Sequence[System], metrics: Sequence[Metric]) -> Iterator[str]:
    taken = {*_RESERVED_NAMES, *(name for system in others for name in (system.name, system.table))}
    for name in plugin.name, plugin.table:
        if name in taken or not _NAME.fullmatch(name):
            yield f"{name!r} is taken, or is not made of small letters, digits and '_'"
    families = {metric.name for metric in metrics}
    for metric in plugin.metrics:
        labels = [*(metric.labels or ()), *dict(metric.constant), *(["le"] if metric.type == "histogram" else [])]
        if metric.name in families or not _METRIC_NAME.fullmatch(metric.name):
            yield f"the metric {metric.name!r} is declared already, or has no valid name"
        if len(set(labels)) < len(labels) or not all(map(_LABEL_NAME.fullmatch, labels)):
            yield f"a label of {metric.name} is there twice, or has no valid name"
        families.add(metric.name)
    for kind in plugin.kinds:
        if (kind.group, kind.name) == ("", "Secret"):
            yield "Secrets are never watched"
        for path in filter(None, paths_read(kind.view)):
            wanted = field_name(path)
            if not any(covers(have, wanted, kind.name) or _is_within(have, wanted) for have in kind.fields):
                yield f"the view of {kind.name} reads {wanted}, which is not in its `fields`"


def _is_within(field: str, wider: str) -> bool:
    """A view reads a map whole, though only some of its keys may be stored."""
    return f"{field.replace('[]', '')}.".startswith(f"{wider}.")
