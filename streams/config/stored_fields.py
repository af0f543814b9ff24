"""The fields that the log stores of each kind, as `kubefold config fields` prints them."""

from collections.abc import Iterable, Iterator
from itertools import groupby

from streams.api.fields import IDENTITY, field_name, parse_fields
from streams.api.system import AnyKind
from streams.errors import UserError
from streams.rules import Rules

_INTRODUCTION = """\
# Stored fields

<!-- `make generate` writes this page, from `kubefold config fields --format markdown`. -->

The log stores only the fields that are named here or in your configuration. To see the list for yours, run
`kubefold config fields --config FILE`. To store more, list it under [`keep`](custom-metrics.md#what-the-log-keeps).

Every kind stores `apiVersion`, `kind` and `metadata`: names, labels, owners, finalizers and times, but no
`managedFields` and only the annotations that are named. A field includes all that is below it, less the
[places where secrets live](custom-metrics.md#what-the-log-keeps). An update that changes no stored field is not logged.

| In a name | Means |
|---|---|
| `[]` | each element of a list |
| `*` | each element of a list, or each value of a map |
| `"*.a/b"` | each key that ends in `.a/b` |
| `?` at the end | only that the value is there, and how many elements it has |
| `$` at the end | the value, unless it is a map |

A value of which only the presence is stored reads `<not stored>`.
"""


def stored_kinds(rules: Rules, wanted: str = "") -> list[AnyKind]:
    """A configured kind "*" is listed under that name. Samples are no objects of a cluster, and are left out."""
    kinds = [
        kind for name, system in rules.systems.items() if name not in ("custom", "sampled") for kind in system.kinds
    ]
    configured = (rules.systems["custom"].match(each.group, each.version, each.kind) for each in rules.config.resources)
    kinds += sorted(filter(None, configured), key=lambda kind: kind.id)
    chosen = [kind for kind in kinds if wanted.lower() in ("", kind.name.lower(), kind.plural, kind.id.lower())]
    if not chosen:
        raise UserError(f"no kind {wanted!r} is stored: there are {', '.join(kind.name for kind in kinds)}")
    return chosen


def as_lines(kinds: Iterable[AnyKind]) -> Iterator[str]:
    return (f"{kind.id} {name}" for kind in kinds for name in kind.fields)


def as_markdown(kinds: Iterable[AnyKind]) -> Iterator[str]:
    yield _INTRODUCTION.rstrip()
    for kind in kinds:
        yield f"\n## {kind.id}\n\n| Under | Stored |\n|---|---|"
        fields = [field for name in kind.fields if name not in IDENTITY for field in parse_fields(name)]
        for above, group in groupby(sorted(fields, key=lambda field: (field[:-1], field)), lambda field: field[:-1]):
            cells = [_code(field_name(above)), ", ".join(_code(field_name(field[-1:])) for field in group)]
            yield f"| {' | '.join(cells)} |"


def _code(name: str) -> str:
    return f"`{name}`".replace("|", r"\|") if name else ""
