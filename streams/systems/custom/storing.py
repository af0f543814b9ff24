"""What the log keeps of a configured kind.

A wide field is redacted as a built-in kind is. A field that the configuration names itself is kept even
if redaction would drop it, unless it is one of the places where secrets live: nothing brings those back.
"""

import re
from collections.abc import Callable, Collection, Iterable
from itertools import pairwise
from typing import Any

import orjson

from streams.api import redaction
from streams.api.fields import Field, Tree, tree, whole

_COMMAND_KEYS = frozenset({"env", "envFrom", "command", "args", "httpHeaders"})
# Annotations in which kubectl and other appliers keep a copy of the whole object.
_COPIES = re.compile(r"last-applied|last-handled-configuration|^kapp\.k14s\.io/original|cattle\.io/applied$")
_USERS_WORDS = frozenset({"labels", "matchLabels", "nodeSelector"})
# A value whose JSON has none of these keys has nothing to redact, and needs no walk.
_NOTABLE_KEYS = sorted(
    _COMMAND_KEYS | redaction.DROPPED_EVERYWHERE | redaction.CONTAINER_LISTS | {"podSets", "terminated"}
)
mentions_notable_key = re.compile(f'"(?:{"|".join(_NOTABLE_KEYS)})":'.encode()).search


def storing(fields: Collection[Field]) -> Callable[[dict[str, Any]], dict[str, Any]]:
    """A `Kind.store` that keeps these fields."""
    wanted = tree(fields)
    metadata_wanted = wanted.keys["metadata"]
    unless_named = [key for key in ("annotations", "managedFields") if key not in metadata_wanted.keys]

    def store(obj: dict[str, Any]) -> dict[str, Any]:
        # Nearly every object has these two. Without them, most have nothing left to redact.
        if type(metadata := obj.get("metadata")) is dict:
            for key in unless_named:
                metadata.pop(key, None)
        stored: dict[str, Any] = _keep(obj, wanted, "")
        return stored

    return store


def loggable(fields: Iterable[Field]) -> set[Field]:
    return {whole(field) for field in fields if not leads_to_secret(field)}


def leads_to_secret(field: Field) -> bool:
    """A last key `env` may hold a word such as "staging"; only an object can tell."""
    return any(_is_secret(above, key, {}) for above, key in pairwise(("", *field[:-1]))) or (
        bool(field) and _is_secret(("", *field)[-2], field[-1], "")
    )


def _is_secret(above: str, key: str, value: Any) -> bool:
    if above == "annotations":
        return bool(_COPIES.search(key))
    if key in _COMMAND_KEYS:
        return above not in _USERS_WORDS and not (key == "env" and type(value) is str and "=" not in value)
    return key == "message" and above == "terminated"


def _keep(value: Any, wanted: Tree, name: str) -> Any:
    """`name` is the key under which the value stands, or its list does."""
    if type(value) is not dict and type(value) is not list:
        return value if wanted.whole else None
    if not wanted.whole:
        return _parts(value, wanted, name)
    try:
        text = orjson.dumps({name: value})
    except orjson.JSONEncodeError as error:
        raise ValueError(f"{name} cannot be logged: {error}") from None
    if not mentions_notable_key(text):
        return value
    return _merged(_redacted(orjson.loads(text)[name], name), _parts(value, wanted, name))


def _parts(value: dict[str, Any] | list[Any], wanted: Tree, name: str) -> Any:
    every = wanted.every
    if isinstance(value, list):
        return [_keep(element, every, name) for element in value] if every else []
    parts = {}
    for key in value if every else wanted.keys:
        below = wanted.keys.get(key) or (None if key in redaction.DROPPED_EVERYWHERE else every)
        if below and key in value and not _is_secret(name, key, value[key]):
            parts[key] = _keep(value[key], below, key)
    return parts


def _redacted(value: Any, name: str) -> Any:
    if name in redaction.CONTAINER_LISTS:
        # Redaction knows containers only by the list that they stand in.
        holder = {name: value if type(value) is list else [value]}
        redaction.scrub(holder)
        value = holder[name] if type(value) is list else holder[name][0]
    elif name != "annotations":
        redaction.scrub(value, name)
    _drop_secrets(value, name)
    return value


def _drop_secrets(value: Any, name: str) -> None:
    if type(value) is list:
        for element in value:
            _drop_secrets(element, name)
    elif type(value) is dict:
        for key, item in list(value.items()):
            if _is_secret(name, key, item):
                del value[key]
            else:
                _drop_secrets(item, key)


def _merged(redacted: Any, named: Any) -> Any:
    if type(redacted) is dict and type(named) is dict:
        return redacted | {key: _merged(redacted.get(key), item) for key, item in named.items()}
    if type(redacted) is list and type(named) is list and len(redacted) == len(named):
        return list(map(_merged, redacted, named))
    return named if redacted is None or (named and type(named) is list) else redacted
