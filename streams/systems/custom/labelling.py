"""Labels from paths.

A label set is held as {name: the packed label}. A later label then replaces an earlier one by name, and the
packed set is one sort and one join away.
"""

import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

from streams.api.labels import SEPARATOR, packed_label, shared
from streams.systems.custom.model import Source
from streams.systems.custom.reading import Reader
from streams.systems.custom.values import as_text

LabelSet = dict[str, str]
Labeller = Callable[[Any], LabelSet]

_INVALID = re.compile(r"\W", re.ASCII)


@lru_cache(maxsize=4096)
def label_name(text: str) -> str:
    """Besides kube-state-metrics' replacement, mend the names for which Prometheus would refuse a whole scrape."""
    name = _INVALID.sub("_", text)
    return f"_{name}" if not name or name[0].isdigit() or name == "__name__" else name


def copies_map(name: str) -> bool:
    return name.startswith("*") or name.endswith("*")


def label(name: str, value: str) -> LabelSet:
    name = label_name(name)
    return {name: packed_label(name, value)}


def series_text(labels: LabelSet) -> str:
    """The packed set. An object's facts, its next version's and the series itself all hold the same string."""
    return shared(SEPARATOR.join(sorted(labels.values())))


def labeller(
    paths: Mapping[str, Source], constants: Mapping[str, str], reader: Reader, *, keep_empty: bool
) -> Labeller:
    """Named paths win over copied maps, and those over constants. A path that leads nowhere gives no label."""
    fixed: LabelSet = {}
    for name, value in constants.items():
        fixed |= label(name, value) if value or keep_empty else {}
    copied, named = [], []
    for name, path in sorted(paths.items()):
        if copies_map(name):
            copied.append((name[:-1] if name.endswith("*") else "", reader.getter(path)))
        else:
            named.append((label_name(name), reader.getter(path)))

    def copy_maps(source: Any, labels: LabelSet) -> None:
        for prefix, get in copied:
            if type(entries := get(source)) is dict:
                for key, value in entries.items():
                    if keep_empty or value != "":
                        labels |= label(prefix + key, as_text(value))

    def labels_of(source: Any) -> LabelSet:
        labels = fixed.copy()
        if copied:
            copy_maps(source, labels)
        for name, get in named:
            value = get(source)
            if type(value) is not str:
                if value is not None:
                    labels[name] = packed_label(name, as_text(value))
            elif value or keep_empty:
                plain = '"' not in value and "\\" not in value and "\n" not in value
                labels[name] = f"{name}{SEPARATOR}{value}" if plain else packed_label(name, value)
        return labels

    return labels_of
