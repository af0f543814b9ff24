"""Paths into an object, each compiled once into a function that gives the value, or None if there is none."""

import re
from collections.abc import Callable, Iterable, Sequence
from itertools import groupby
from typing import Any

from streams.api.fields import EVERY, LIST, Field, whole
from streams.api.redaction import leads_to_secret
from streams.systems.custom.values import as_number

Path = tuple[str, ...]
Getter = Callable[[Any], Any]

_INDEX = re.compile(r"[+-]?\d{1,18}", re.ASCII)
_BOOLEANS = {
    **dict.fromkeys(("1", "t", "T", "true", "True", "TRUE"), True),
    **dict.fromkeys(("0", "f", "F", "false", "False", "FALSE"), False),
}


def is_lookup(step: str) -> bool:
    return step.startswith("[") and step.endswith("]")


def getter(path: Path) -> Getter:
    parts: list[Getter] = []
    for plain, group in groupby(path, _is_plain_key):
        steps = tuple(group)
        parts += [_keys(steps)] if plain else map(_step, steps)
    if len(parts) == 1:
        return parts[0]

    def get(value: Any) -> Any:
        for part in parts:
            if (value := part(value)) is None:
                break
        return value

    return get


def fields(path: Path) -> set[Field]:
    """All that following the path may look at."""
    found: set[Field] = set()
    trail: Field = ()
    for step in path:
        if is_lookup(step):
            trail += (EVERY,)
            found.add((*trail, step[1:-1].partition("=")[0]))
        else:
            if step.count("=") == 1:
                found.add((*trail, step.partition("=")[0]))
            trail += (EVERY if _INDEX.fullmatch(step) else step,)
    return {*found, trail}


def fields_of(paths: Iterable[Path]) -> set[Field]:
    return {field for path in paths for field in fields(path)}


def is_secret(field: Field) -> bool:
    return leads_to_secret(tuple(EVERY if step == LIST else step for step in field))


def loggable(fields: Iterable[Field]) -> set[Field]:
    return {whole(field) for field in fields if not is_secret(field)}


def _is_plain_key(step: str) -> bool:
    return not (is_lookup(step) or step.count("=") == 1 or _INDEX.fullmatch(step))


def _keys(keys: Sequence[str]) -> Getter:
    """Most paths have one or two keys, and a loop would cost more than their look-ups."""
    first, last = keys[0], keys[-1]
    if len(keys) == 1:
        return lambda value: value.get(first) if type(value) is dict else None
    if len(keys) > 2:
        above, below = _keys(keys[:2]), _keys(keys[2:])
        return lambda value: below(above(value))
    return lambda value: value.get(last) if type(value) is dict and type(value := value.get(first)) is dict else None


def _step(step: str) -> Getter:
    if is_lookup(step):
        return _lookup(*step[1:-1].split("=", 1))
    return _index(step) if _INDEX.fullmatch(step) else _equality(step)


def _index(step: str) -> Getter:
    index = int(step)

    def get(value: Any) -> Any:
        if type(value) is list:
            return value[index] if -len(value) <= index < len(value) else None
        return value.get(step) if type(value) is dict else None

    return get


def _equality(step: str) -> Getter:
    """`key=value` on a map gives the value if the key has it."""
    key, wanted = step.split("=")
    return lambda value: None if type(value) is not dict else wanted if value.get(key) == wanted else value.get(step)


def _lookup(key: str, wanted: str) -> Getter:
    """`[key=value]` on a list gives the first element that has it, as text, as a number or as a boolean."""
    number, boolean = as_number(wanted), _BOOLEANS.get(wanted)

    def get(value: Any) -> Any:
        if type(value) is list:
            for element in value:
                if type(element) is dict and (found := element.get(key)) is not None:  # noqa: SIM102
                    if found == wanted or found is boolean or (number is not None and as_number(found) == number):
                        return element
        return None

    return get
