"""Cuts an object down to the fields that the log stores of its kind. This runs for every watch event."""

from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any, TypedDict

import msgspec
import orjson

from streams.api import redaction
from streams.api.fields import EVERY, LIST, PLAIN, SCRUBBED, Field, by_first_step, is_pattern, parse_fields

Store = Callable[[dict[str, Any]], dict[str, Any]]

BLANK = "<not stored>"
"""Stands for a value of which only the presence is stored."""


@lru_cache(maxsize=256)
def storing(names: tuple[str, ...]) -> Store:
    """Gives these fields of an object, and may change its argument."""
    fields = [field for name in names for field in parse_fields(name.removeprefix(SCRUBBED))]
    wanted = _wanted_by(fields)
    # Where fields name only keys, as those of the built-in kinds do, msgspec picks them quicker.
    has_patterns = any(
        is_pattern(step) for field in fields if field[:2] != ("metadata", "annotations") for step in field
    )
    picked_type = None if has_patterns else _type_of(wanted)
    of_metadata = wanted.of_key("metadata") or _wanted(frozenset())
    named = set(filter(of_metadata.by_name, redaction.OF_METADATA))

    def store(obj: dict[str, Any]) -> dict[str, Any]:
        # Nearly every object has annotations or managed fields. With those set aside, most have nothing to redact,
        # and one search of their text shows that much sooner than a walk would.
        aside = {}
        if type(metadata := obj.get("metadata")) is dict:
            for key in redaction.OF_METADATA:
                if (value := metadata.pop(key, None)) is not None and key in named:
                    aside[key] = value
        try:
            picked = msgspec.convert(obj, picked_type) if picked_type else _pick(obj, wanted)
        except msgspec.ValidationError:  # It has a plain value where the fields go deeper.
            picked = _pick(obj, wanted)
        kept: dict[str, Any] = picked
        if _may_have_secrets(kept):
            _redact(kept, obj, wanted, "")
        for key, value in sorted(aside.items()):
            _keep_named(kept["metadata"], key, value, of_metadata)
        return kept

    return store


def picking(fields: Iterable[Field]) -> Callable[[Any], Any]:
    """Gives these fields of a value that has been redacted already."""
    wanted = _wanted_by(fields)
    return lambda value: _pick(value, wanted)


def _wanted_by(fields: Iterable[Field]) -> "_Wanted":
    return _wanted(frozenset(tuple(step for step in field if step != LIST) for field in fields))


class _Wanted:
    """What is wanted of one value. The level below is worked out when an object first has it."""

    __slots__ = ("_every", "_fields", "below", "branches", "element", "keys", "patterns", "plain", "whole")

    def __init__(self, fields: frozenset[Field]) -> None:
        self._fields, self.below = fields, by_first_step(fields)
        self._every = frozenset(self.below.get(EVERY, set()) | (fields & {()}))
        self.whole = () in fields
        self.plain = self.whole or PLAIN in self.below
        self.keys = frozenset(self.below)
        self.patterns = tuple(step[1:] for step in self.below if is_pattern(step))  # as the ends of keys
        self.branches: list[tuple[str, _Wanted]] | None = None  # the keys of which only a part is wanted

    def open(self) -> list[tuple[str, "_Wanted"]]:
        # A key of a list means that key of each element.
        self.element = _wanted(frozenset(field[1:] if field[:1] == (EVERY,) else field for field in self._fields))
        self.branches = [(key, below) for key in self.keys if (below := self.of_key(key)) and not below.whole]
        return self.branches

    def by_name(self, key: str) -> "_Wanted | None":
        """What is wanted of a key by the fields that name it."""
        return _of_key(self, key, frozenset())

    def of_key(self, key: str) -> "_Wanted | None":
        return _of_key(self, key if key in self.keys or any(self.patterns) else EVERY, self._every)


_wanted = lru_cache(maxsize=4096)(_Wanted)


@lru_cache(maxsize=4096)
def _of_key(wanted: _Wanted, key: str, fields: frozenset[Field]) -> _Wanted | None:
    for step in key, *(f"*{suffix}" for suffix in wanted.patterns if suffix and key.endswith(suffix)):
        fields = fields.union(wanted.below.get(step, ()))
    return _wanted(fields) if fields else None


def _pick(value: Any, wanted: _Wanted) -> Any:
    """The wanted parts of `value`. Those that are wanted whole are not copied."""
    if wanted.whole:
        return value
    branches = wanted.branches
    if branches is None:
        branches = wanted.open()
    if type(value) is dict:
        if patterns := wanted.patterns:
            found = ((key, wanted.of_key(key)) for key in value if key in wanted.keys or key.endswith(patterns))
            return {key: _pick(value[key], below) for key, below in found if below}
        kept = value.copy()
        if not wanted.keys.issuperset(kept):
            for key in kept.keys() - wanted.keys:
                del kept[key]
        for key, below in branches:
            if key in kept:
                kept[key] = _pick(kept[key], below)
        return kept
    if type(value) is list:
        element = wanted.element
        return [_pick(item, element) for item in value]
    if wanted.plain or value is None:
        return value
    # The elements of a text are its characters, and an expression may count them.
    return "*" * len(value) if EVERY in wanted.keys and type(value) is str else BLANK


def _type_of(wanted: _Wanted) -> Any:
    keys = {}
    for key in wanted.keys:
        if below := wanted.of_key(key):
            inner = Any if below.whole else _type_of(below)
            keys[key] = Any if below.whole else inner | list[inner] | None  # type: ignore[valid-type]
    make: Any = TypedDict
    return make("Picked", keys, total=False)


def _may_have_secrets(kept: dict[str, Any]) -> bool:
    try:
        return bool(redaction.may_have_secrets(orjson.dumps(kept)))
    except orjson.JSONEncodeError:
        return True


def _redact(kept: Any, original: Any, wanted: _Wanted, name: str) -> None:
    """Removes the places where secrets live from what was picked. Their shape shows in the `original`."""
    if type(kept) is list:
        if wanted.branches is None:
            wanted.open()
        for item, whole_item in zip(kept, original, strict=True):
            _redact(item, whole_item, wanted.element, f"{name}[]")
    elif type(kept) is dict:
        guarded = name in redaction.NOTABLE_MAPS
        for key, item in list(kept.items()):
            if guarded or key in redaction.NOTABLE_KEYS:
                if redaction.never_stored(original, name, key):
                    del kept[key]
                    continue
                if redaction.only_if_named(original, name, key):
                    _keep_named(kept, key, original[key], wanted)
                    continue
            if (type(item) is dict or type(item) is list) and (below := wanted.of_key(key)):
                _redact(item, original[key], below, key)


def _keep_named(kept: dict[str, Any], key: str, value: Any, wanted: _Wanted) -> None:
    """Gives `kept` only those parts of this key's value that a field names."""
    if below := wanted.by_name(key):
        kept[key] = _pick(value, below)
        _redact(kept[key], value, below, key)
    else:
        kept.pop(key, None)
