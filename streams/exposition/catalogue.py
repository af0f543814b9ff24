"""Catalogues: the families that a scrape may hold, and what each should look like."""

from collections import defaultdict
from collections.abc import Iterable
from fnmatch import fnmatchcase
from importlib.resources import files
from typing import TYPE_CHECKING, Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from streams.api.metrics import Histogram, Metric
from streams.errors import UserError
from streams.exposition.series import Family
from streams.exposition.tables import Export

if TYPE_CHECKING:
    from streams.rules import Rules

COMPONENTS = ("kube-scheduler", "nfd-master")
MAX_FILE_BYTES = 4 << 20


class Exponential(Struct, forbid_unknown_fields=True):
    start: float
    factor: Annotated[float, Meta(gt=1, le=1000)]
    count: Annotated[int, Meta(ge=1, le=100)]


class CatalogueEntry(Struct, rename="camel", omit_defaults=True, forbid_unknown_fields=True):
    """One family, or with a `*` in its name several. What it does not state is not checked."""

    name: Annotated[str, Meta(pattern=r"^[a-zA-Z_:*][a-zA-Z0-9_:*]*$")]
    type: Literal["counter", "gauge", "histogram", "summary", "untyped"] | None = None
    labels: tuple[str, ...] | None = None  # without `le` and `quantile`
    optional_labels: tuple[str, ...] = ()
    buckets: tuple[float, ...] | Exponential | None = None
    required: bool = False
    successor: str = ""  # the name is retired in favour of this one
    # These only describe.
    stability: str = ""
    system: str = ""
    mark: str = ""
    help: str = ""
    differs: str = ""

    def bounds(self) -> list[float] | None:
        if isinstance(buckets := self.buckets, Exponential):
            return [buckets.start * buckets.factor**step for step in range(buckets.count)]
        return None if buckets is None else [bound for bound in buckets if bound != float("inf")]


class CatalogueFile(Struct, forbid_unknown_fields=True):
    families: list[CatalogueEntry]


class _KubernetesMetric(Struct, rename="camel"):
    """An item of Kubernetes' stable-metrics-list.yaml."""

    name: str
    type: str
    namespace: str = ""
    subsystem: str = ""
    stability_level: str = ""
    labels: tuple[str, ...] = ()
    const_labels: dict[str, object] = {}
    buckets: tuple[float, ...] | None = None

    def entry(self) -> CatalogueEntry:
        name = "_".join(filter(None, (self.namespace, self.subsystem, self.name)))
        kind = _TYPES.get(self.type.lower())  # Custom can be any.
        labels = (*self.labels, *self.const_labels)
        return CatalogueEntry(name, kind, labels, buckets=self.buckets, stability=self.stability_level.lower())


_TYPES: dict[str, Literal["counter", "gauge", "histogram", "summary"]] = {
    "counter": "counter",
    "gauge": "gauge",
    "histogram": "histogram",
    "summary": "summary",
    "timingratiohistogram": "histogram",
}
_RUNTIME = (CatalogueEntry("go_*"), CatalogueEntry("process_*"))


class Catalogue:
    def __init__(self, entries: Iterable[CatalogueEntry]) -> None:
        self.entries = list(entries)
        self._by_name: dict[str, list[CatalogueEntry]] = defaultdict(list)
        for entry in self.entries:
            self._by_name[entry.name].append(entry)
        self._patterns = [name for name in self._by_name if "*" in name]

    def find(self, name: str) -> list[CatalogueEntry]:
        """The forms that a family may have. Its own name goes before a pattern."""
        matching = (self._by_name[pattern] for pattern in self._patterns if fnmatchcase(name, pattern))
        return self._by_name.get(name) or next(matching, [])


def of_component(name: str) -> Catalogue:
    return of_file(name, (files("streams.exposition") / "catalogues" / f"{name}.yaml").read_bytes())


def of_file(path: str, data: bytes) -> Catalogue:
    """Reads YAML or JSON: kubefold's format, or Kubernetes' list of stable metrics."""
    from streams.yaml_loader import Loader, YamlError

    if len(data) > MAX_FILE_BYTES:
        raise UserError(f"{path}: a catalogue is limited to {MAX_FILE_BYTES >> 20} MiB")
    try:
        _, document = next(iter(Loader(data)), (1, None))
        if isinstance(document, list):
            entries = [each.entry() for each in msgspec.convert(document, list[_KubernetesMetric], strict=False)]
        else:
            entries = msgspec.convert(document, CatalogueFile, strict=False).families
    except YamlError as error:
        raise UserError(f"{path}:{error.line}: {error}") from None
    except ValueError as error:
        raise UserError(f"{path}: not a catalogue (`families:`, then a list of entries): {error}") from None
    return Catalogue([*entries, *_RUNTIME])


def declared(rules: "Rules", export: Export) -> list[CatalogueEntry]:
    """Every family that these rules declare and `export` serves, by system. The last, `health`, are kubefold's own."""
    owners = {metric: name for name, system in rules.systems.items() for metric in system.metrics}
    return [
        _entry(metric, owners.get(metric, "health"), export.name(family))
        for metric in rules.metrics()
        if export.admits(family := Family(metric.name, metric.type, metric.help, metric.upstream))
    ]


def of_rules(rules: "Rules", export: Export) -> Catalogue:
    """A target's own list of families is known only by name; a summary among them gives two."""
    listed = [name for target in rules.config.targets for name in target.families]
    sampled = [CatalogueEntry(export.prefix + name + ending) for name in listed for ending in ("", "_count", "_sum")]
    return Catalogue([*declared(rules, export), *sampled])


def _entry(metric: Metric, system: str, name: str) -> CatalogueEntry:
    labels = None if metric.labels is None else tuple(sorted([*metric.labels, *dict(metric.constant)]))
    return CatalogueEntry(
        name,
        _TYPES.get(metric.type, "untyped"),
        labels,
        optional_labels=("exported_cluster" if "cluster" in (labels or ()) else "cluster",),
        buckets=(metric.buckets or None) if isinstance(metric, Histogram) else None,
        system=system,
        mark=metric.mark,
        help=metric.help,
        differs=metric.differs,
    )
