"""Fields: the parts of an object that the log stores, their names, and which of them include which."""

import re
from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache
from typing import Any, TypedDict, Union

import orjson

from streams.api import redaction
from streams.api.scrubbed import was_scrubbed

Field = tuple[str, ...]
"""A part of an object, as map keys and the steps below. Unlike a path in a config, it depends on no value."""

EVERY = "*"  # Each element of a list, or each value of a map. A key such as "*.example.com/a" names all that end so.
LIST = "\0[]"  # Each element of a list. Storing needs no such step; it tells `covers` where a kind has its lists.
SHAPE = "\0?"  # As the last step: only that there is a value, of what type, and how long a list is.
PLAIN = "\0$"  # As the last step: the value, unless it is a map or a list.

IDENTITY = ("apiVersion", "kind", "metadata")
"""Every kind stores these. Annotations and managed fields are no part of `metadata` unless they are named."""

SCRUBBED = "~"
"""Begins the name of a field that release 0.1.0 stored. That release removed some keys wherever they stood."""

_STEPS = {"[]": LIST, "?": SHAPE, "$": PLAIN}
_BARE_KEY = re.compile(r"[\w*-]+", re.ASCII)
_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|\[\]|[{},]|[^\s.{},"\[]+')


def field_name(field: Field) -> str:
    """Such as `spec.containers[].image` or `metadata.annotations."example.com/team"`."""
    return "".join(map(_step_name, field)).removeprefix(".")


def plain_name(name: str) -> str:
    """For messages: a field's name without the steps that only say how much of it is stored."""
    return re.sub(r"(\.\*|\[\])*\.[?$]$|^~", "", name)


def _step_name(step: str) -> str:
    if step in _STEPS.values():
        return "[]" if step == LIST else f".{step[1:]}"
    return f".{step if _BARE_KEY.fullmatch(step) else orjson.dumps(step).decode()}"


@lru_cache(maxsize=4096)
def parse_fields(name: str) -> tuple[Field, ...]:
    """A name stands for several fields if it has a group, as `spec.{a, b.c}` does."""
    try:
        return tuple(_parse_group(iter(_TOKEN.findall(name))))
    except (orjson.JSONDecodeError, RecursionError):
        return ((name,),)


def _parse_group(tokens: Iterator[str]) -> list[Field]:
    found: list[Field] = []
    field: Field = ()
    for token in tokens:
        if token == "}":
            break
        if token == "{":
            found += [field + rest for rest in _parse_group(tokens)]
        elif token == ",":
            found.append(field)
        else:
            field += (orjson.loads(token) if token.startswith('"') else _STEPS.get(token, token),)
            continue
        field = ()
    return list(filter(None, [*found, field]))


def stored(*names: str) -> tuple[str, ...]:
    """For `Kind.fields`: IDENTITY and these fields, which may be written in groups."""
    return unpacked((*IDENTITY, *names))


@lru_cache(maxsize=256)
def unpacked(names: tuple[str, ...]) -> tuple[str, ...]:
    """One name for each field, sorted."""
    prefixed = ((SCRUBBED * name.startswith(SCRUBBED), name.removeprefix(SCRUBBED)) for name in names)
    return tuple(sorted({prefix + field_name(field) for prefix, name in prefixed for field in parse_fields(name)}))


@lru_cache(maxsize=256)
def packed(names: tuple[str, ...]) -> tuple[str, ...]:
    """The same fields as one short name, for records that each carry theirs."""
    if not names or any(name.startswith(SCRUBBED) for name in names):
        return names
    return (_pack([field for name in names for field in parse_fields(name)]),)


def _pack(fields: Collection[Field]) -> str:
    parts = []
    for step, rest in by_first_step(fields).items():
        name, longer = field_name((step,)), rest - {()}
        if () in rest:
            parts.append(name)
        if longer:
            parts.append(f"{name}.{_pack(longer)}")
    return parts[0] if len(parts) == 1 else f"{{{','.join(parts)}}}"


def whole(field: Field) -> Field:
    """All elements of a list are the list, and the object is all of its keys."""
    while field[-1:] in ((EVERY,), (LIST,)):
        field = field[:-1]
    return field or (EVERY,)


@lru_cache(maxsize=1 << 16)
def covers(have: str, wanted: str, kind_name: str) -> bool:
    """Whether a record that stores the field `have` holds all that it would by storing `wanted`."""
    if wanted.startswith(SCRUBBED):
        return have == wanted or covers(have, wanted.removeprefix(SCRUBBED), kind_name)
    scrubbed_kind = kind_name if have.startswith(SCRUBBED) else None
    haves = parse_fields(have.removeprefix(SCRUBBED))
    return all(any(_covers(each, field, (), scrubbed_kind) for each in haves) for field in parse_fields(wanted))


def _covers(have: Field, wanted: Field, above: Field, scrubbed_kind: str | None) -> bool:
    """`above` is what has been matched of `wanted`. `scrubbed_kind` is set for a field of release 0.1.0."""
    if not wanted:
        return not have
    step = wanted[0]
    if have[:1] == (LIST,):
        taken = step in (LIST, EVERY)
        return _covers(have[1:], wanted[taken:], above + wanted[:taken], scrubbed_kind)
    if step == SHAPE:
        return not have or scrubbed_kind is None  # Whatever lies on the way to a field keeps its shape.
    if have and step == LIST:
        # A key of a list means that key of each element.
        rest = have[1:] if have[0] == EVERY else have if scrubbed_kind is None else None
        return rest is not None and _covers(rest, wanted[1:], (*above, LIST), scrubbed_kind)
    if have[:1] != (step,):
        if have and not (is_pattern(have[0]) and step.endswith(have[0][1:]) and step != PLAIN):
            return False
        if _needs_naming(above, step, scrubbed_kind):
            return False
    return _covers(have[1:], wanted[1:], (*above, step), scrubbed_kind)


def is_pattern(step: str) -> bool:
    return step == EVERY or step.startswith("*.")


def _needs_naming(above: Field, key: str, scrubbed_kind: str | None) -> bool:
    """Whether a wider field may have lost this key."""
    if key in (EVERY, LIST, PLAIN):
        return False
    if scrubbed_kind is not None:
        return was_scrubbed(tuple(EVERY if step == LIST else step for step in above), key, scrubbed_kind)
    parent = next((step for step in reversed(above) if step != LIST), "")
    return key in redaction.ONLY_IF_NAMED and parent not in redaction.TEXT_MAPS


def widest(names: Iterable[str], kind_name: str) -> tuple[str, ...]:
    """Those fields that no other covers, sorted."""
    chosen: list[str] = []
    for name in sorted(set(names), key=lambda name: (len(name), name)):
        if not any(covers(have, name, kind_name) for have in chosen):
            chosen = [*(have for have in chosen if not covers(name, have, kind_name)), name]
    return tuple(sorted(chosen))


def view(fields: Collection[Field]) -> Any:
    """A type that decodes an object to plain maps and lists, and skips what is outside the fields."""
    below = by_first_step(fields)
    if EVERY in below:
        return dict[str, _value_view(set().union(*below.values()))]  # type: ignore[misc]
    make: Any = TypedDict
    return make(
        "View", {key: _value_view(rest) for key, rest in below.items() if key not in (SHAPE, PLAIN)}, total=False
    )


def _value_view(fields: set[Field]) -> Any:
    if () in fields:
        return Any
    inner = view(fields)
    element = inner.__args__[1] if hasattr(inner, "__args__") else Any
    return Union[inner, list[element], str, int, float, bool, None]  # type: ignore[valid-type]  # noqa: UP007


def by_first_step(fields: Iterable[Field]) -> dict[str, set[Field]]:
    below: dict[str, set[Field]] = {}
    for field in sorted(filter(None, fields)):
        below.setdefault(field[0], set()).add(field[1:])
    return below
