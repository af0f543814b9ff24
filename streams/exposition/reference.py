"""The declared families, for people: as a table for the terminal, and as the page docs/metrics.md."""

import inspect
import re
from collections.abc import Iterator, Sequence
from importlib import import_module
from itertools import groupby

from streams.exposition.catalogue import CatalogueEntry
from streams.exposition.columns import table_lines
from streams.exposition.parse import bounds_text
from streams.rules import Rules

_TITLES = {"nfd": "Node Feature Discovery"}

_INTRODUCTION = """\
# Metrics

```sh
kubefold metrics                         # these families, as a table
kubefold metrics --config metrics.yaml   # with your own
```

`make generate` writes this page from the declarations. [Compared with the controllers](compared.md) says which
families were checked against which release.

| Mark | Meaning |
|---|---|
| exact | A plain reading of the API's objects, or a count of their changes. |
| derived | Computed by kubefold. It can differ from the controller's own number, as its row says. |
| sampled | The process's own number, scraped and added up across its restarts. See [Scrapes](scrapes.md). |

Every series also has the label `cluster` if the watcher was given `--cluster`.
"""


def table(entries: Sequence[CatalogueEntry]) -> str:
    rows = [("NAME", "TYPE", "MARK", "SYSTEM", "LABELS")]
    rows += [(each.name, each.type or "", each.mark, each.system, ",".join(_labels(each))) for each in entries]
    return "".join(f"{line}\n" for line in table_lines(rows))


def markdown(entries: Sequence[CatalogueEntry]) -> str:
    sections = ["\n".join(_section(system, list(each))) for system, each in groupby(entries, lambda e: e.system)]
    return "\n".join([_INTRODUCTION, *sections])


def _section(system: str, entries: list[CatalogueEntry]) -> Iterator[str]:
    module = import_module("streams.engine.health" if system == "health" else Rules().systems[system].module)
    yield f"## {_TITLES.get(system, system.capitalize())}\n"
    yield f"{inspect.getdoc(module) or ''}\n"
    # What all of a section's derived or sampled families share is said once.
    caveats = [entry.differs for entry in entries]
    shared = next((text for text in caveats if text and caveats.count(text) > max(3, len(caveats) // 2)), "")
    if shared:
        yield f"† {shared}\n"
    yield "| Family | Type | Labels | Mark | Meaning |\n|---|---|---|---|---|"
    for entry in entries:
        meaning = [_cell(entry.help)]
        if bounds := entry.bounds():
            meaning.append(f"Buckets: {bounds_text(bounds)[1:-1]}.")
        if entry.differs:
            meaning.append("†" if entry.differs == shared else f"**Can differ:** {_cell(entry.differs)}")
        labels = ", ".join(name if name == "..." else f"`{name}`" for name in _labels(entry))
        yield f"| `{entry.name}` | {entry.type} | {labels} | {entry.mark} | {' '.join(meaning)} |"
    yield ""


def _labels(entry: CatalogueEntry) -> tuple[str, ...]:
    if entry.labels is None:
        return ("target", "...") if entry.mark == "sampled" else ("...",)
    return entry.labels


def _cell(text: str) -> str:
    """A help text may be a user's: it must not end its cell, or become HTML, a link or an image."""
    parts = re.split(r"(`[^`\\<\[]+`)", " ".join(text.split()))
    parts[::2] = [re.sub(r"([\\<\[*`])", r"\\\1", part) for part in parts[::2]]
    return "".join(parts).replace("|", "\\|")
