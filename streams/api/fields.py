"""Sets of fields: their names in the log, which of them hold which, and the tree that they form."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any, TypedDict, Union

import orjson

from streams.api import redaction

Field = tuple[str, ...]
"""A part of an object, as map keys and EVERY. Unlike a path, it does not depend on any value."""

EVERY = "*"  # each element of a list, or each value of a map

ALWAYS_KEPT: frozenset[Field] = frozenset({("apiVersion",), ("kind",), ("metadata",), ("status",)})

_BARE_KEY = re.compile(r"[\w*-]+", re.ASCII)
_KEY = re.compile(r'"(?:[^"\\]|\\.)*"|[^.]+')


def field_name(field: Field) -> str:
    """Such as `spec.containers.*.image` or `metadata.annotations."example.com/team"`."""
    return ".".join(key if _BARE_KEY.fullmatch(key) else orjson.dumps(key).decode() for key in field)


def parse_field(name: str) -> Field:
    try:
        return tuple(orjson.loads(key) if key.startswith('"') else key for key in _KEY.findall(name.removeprefix("~")))
    except orjson.JSONDecodeError:
        return (name,)


def whole(field: Field) -> Field:
    """All elements of a list are the list, and the object is all of its keys."""
    while field[-1:] == (EVERY,):
        field = field[:-1]
    return field or (EVERY,)


def covers(kept: Field, wanted: Field, kind: str) -> bool:
    """Whether a record that keeps one field has the other. Redaction takes parts out of a wider field."""
    if len(kept) > len(wanted) or any(key not in (EVERY, other) for key, other in zip(kept, wanted, strict=False)):
        return False
    unnamed = [index for index in range(len(wanted)) if kept[index : index + 1] != wanted[index : index + 1]]
    return not any(_is_redacted(wanted[:index], wanted[index], kind) for index in unnamed)


def _is_redacted(above: Field, key: str, kind: str) -> bool:
    if key == EVERY:
        return False
    if above[-2:] == ("template", "spec") or (above == ("spec",) and kind == "Pod"):
        return key not in redaction.POD_SPEC_FIELDS | redaction.CONTAINER_LISTS
    if len(above) > 1 and above[-2] in redaction.CONTAINER_LISTS and above[-1] == EVERY:
        return key not in redaction.CONTAINER_FIELDS
    return key in redaction.DROPPED_EVERYWHERE and not redaction.NAME_MAPS.intersection(above[-1:])


def widest(fields: Iterable[Field], kind: str) -> list[str]:
    """The names of those fields that no other covers."""
    chosen: list[Field] = []
    for field in sorted(fields, key=lambda field: (len(field), -field.count(EVERY), field)):
        if not any(covers(kept, field, kind) for kept in chosen):
            chosen.append(field)
    return sorted(map(field_name, chosen))


@dataclass(frozen=True, slots=True)
class Tree:
    """What is wanted of a value: all of it, some of its keys, something of each element, or several of these."""

    whole: bool
    keys: dict[str, "Tree"]
    every: "Tree | None"


def tree(fields: Collection[Field]) -> Tree:
    below = _by_first_key(fields)
    every = below.pop(EVERY, set())
    return Tree(() in fields, {key: tree(rest | every) for key, rest in below.items()}, tree(every) if every else None)


def view(fields: Collection[Field]) -> Any:
    """A type that decodes an object to plain maps and lists, and skips what is outside the fields."""
    below = _by_first_key(fields)
    if EVERY in below:
        return dict[str, _value_view(set().union(*below.values()))]  # type: ignore[misc]
    make: Any = TypedDict
    return make("View", {key: _value_view(rest) for key, rest in below.items()}, total=False)


def _value_view(fields: set[Field]) -> Any:
    if () in fields:
        return Any
    inner = view(fields)
    element = inner.__args__[1] if hasattr(inner, "__args__") else Any
    return Union[inner, list[element], str, int, float, bool, None]  # type: ignore[valid-type]  # noqa: UP007


def _by_first_key(fields: Iterable[Field]) -> dict[str, set[Field]]:
    below: dict[str, set[Field]] = {}
    for field in sorted(filter(None, fields)):
        below.setdefault(field[0], set()).add(field[1:])
    return below
