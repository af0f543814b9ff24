"""YAML text into the classes of `model`, with a line number for every mistake.

The wanted type decides how a scalar is read, as in kube-state-metrics: where text is wanted, `0`, `Off`
and `1.10` are text. That, and the line numbers, is why this reads single values as they were written.
"""

from collections.abc import Collection
from difflib import get_close_matches
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import msgspec

from streams.config.findings import Findings
from streams.config.manifests import configurations
from streams.systems.custom.model import Cel, File, Lenient
from streams.yaml_loader import List, Map, Scalar, YamlError, is_null

MAX_BYTES = 2 << 20  # twice what a ConfigMap holds

Node = Map | List | Scalar

_BOOLEANS = {**dict.fromkeys(("true", "yes", "y", "on"), True), **dict.fromkeys(("false", "no", "n", "off"), False)}
_SHAPES = {Map: "a map", List: "a list", Scalar: "a single value"}
_MISTAKEN: Any = object()


def read_documents(name: str, data: bytes, findings: Findings) -> list[File]:
    """Whatever holds an error is left out, so that the rest can still be checked."""
    if len(data) > MAX_BYTES:
        findings.add(name, 1, f"the file is over the limit of {MAX_BYTES >> 20} MiB: split it up")
        return []
    try:
        roots = configurations(data)
    except YamlError as error:
        findings.add(name, error.line, str(error))
        return []
    files = map(_Reader(name, findings).read_file, roots)
    return [file for file in files if file is not _MISTAKEN]


def _is_text(node: Node) -> bool:
    return type(node) is Scalar and type(node.value) is str


def _suggestion(word: str, choices: Collection[str]) -> str:
    by_lower_case = {choice.lower(): choice for choice in choices}
    if near := get_close_matches(word[:100].lower(), by_lower_case, 1):
        return f"did you mean {by_lower_case[near[0]]!r}?"
    return f"expected one of {', '.join(choices)}"


class _Reader:
    def __init__(self, name: str, findings: Findings) -> None:
        self._name = name
        self._findings = findings

    def read_file(self, root: Map) -> Any:
        file = self._read(root, File, "the file")
        if file is not _MISTAKEN and root and not self._findings.has_any(file, "spec", "sampling"):
            return self._mistake(root, "the file has neither 'spec' nor 'sampling' at its top level")
        return file

    def _read(self, node: Any, wanted: Any, what: str) -> Any:
        origin, arguments = get_origin(wanted), get_args(wanted)
        if wanted is Any:
            return None
        if origin is Annotated:
            return self._constrained(node, self._read(node, arguments[0], what), wanted, what)
        if origin in (Union, UnionType):
            choices = [each for each in arguments if each not in (NoneType, msgspec.UnsetType)]
            if Cel in choices and type(node) is Map:
                return self._read(node, Cel, what)
            return self._read(node, str if str in choices and _is_text(node) else choices[0], what)
        is_struct = origin is None and issubclass(wanted, msgspec.Struct)
        is_map = is_struct or origin is dict
        shape: Any = Map if is_map else List if origin in (tuple, list) else Scalar
        if type(node) is not shape:
            is_lookup = wanted is str and type(node) is List and "=" in str(node[:1])
            hint = ": put a lookup such as '[type=Ready]' in quotes" if is_lookup else ""
            return self._mistake(node, f"{what} must be {_SHAPES[shape]}, not {_SHAPES[type(node)]}{hint}")
        if is_struct:
            return self._struct(node, wanted, what)
        if origin is dict:
            return self._map(node, arguments[1])
        if origin in (tuple, list):
            items = [self._read(item, arguments[0], f"an item of {what}") for item in node if not is_null(item)]
            return origin(item for item in items if item is not _MISTAKEN)
        return self._scalar(node, wanted, what)

    def _scalar(self, node: Scalar, wanted: Any, what: str) -> Any:
        text = node.text
        if get_origin(wanted) is Literal:
            choices = get_args(wanted)
            chosen = next((choice for choice in choices if choice.lower() == text.lower()), None)
            return chosen or self._mistake(node, f"{what} cannot be {text!r}: {_suggestion(text, choices)}")
        try:
            return _BOOLEANS[text.lower()] if wanted is bool else wanted(text)
        except (KeyError, ValueError):
            expected = {bool: "true or false", int: "a whole number"}.get(wanted, "a number")
            return self._mistake(node, f"{what} must be {expected}, not {text!r}")

    def _constrained(self, node: Node, value: Any, wanted: Any, what: str) -> Any:
        try:
            return value if value is _MISTAKEN else msgspec.convert(value, wanted)
        except msgspec.ValidationError as error:
            meta = get_args(wanted)[1]
            cause = f"expected {meta.description}" if meta.pattern and meta.description else str(error)
            return self._mistake(node, f"{what} cannot be {value!r}: {cause}")

    def _map(self, node: Map, wanted: Any) -> dict[str, Any]:
        empty = "" if wanted is str else ()
        values = {
            name: empty if is_null(value) else self._read(value, wanted, repr(name))
            for name, value in self._entries(node).items()
        }
        return {name: value for name, value in values.items() if value is not _MISTAKEN}

    def _struct(self, node: Map, wanted: type[msgspec.Struct], what: str) -> Any:
        fields = _fields(wanted)
        values, lines = {}, {"": node.line}
        for name, value in self._entries(node).items():
            if name not in fields:
                # A key that only holds an anchor is there on purpose.
                if not (wanted is File and name.startswith(("x-", "."))):
                    message = f"unknown key {name!r} in {what}: {_suggestion(name, fields)}"
                    self._findings.add(self._name, node.key_lines[name], message, fatal=Lenient not in wanted.mro())
                continue
            lines[fields[name].name] = node.key_lines[name]
            if not is_null(value):
                values[fields[name].name] = self._read(value, fields[name].type, repr(name))
        if missing := [repr(name) for name, field in fields.items() if field.required and field.name not in values]:
            return self._mistake(node, f"{what} needs {' and '.join(missing)}")
        if any(value is _MISTAKEN for value in values.values()):
            return _MISTAKEN
        try:
            made = wanted(**values)
        except ValueError as error:
            return self._mistake(node, str(error))
        self._findings.place(made, self._name, lines)
        return made

    def _entries(self, node: Map) -> Map:
        for key, line in node.repeated:
            self._findings.add(self._name, line, f"{key!r} is already set on line {node.key_lines[key]}")
        return node

    def _mistake(self, node: Node, message: str) -> Any:
        self._findings.add(self._name, node.line, message)
        return _MISTAKEN


@cache
def _fields(struct: type[msgspec.Struct]) -> dict[str, msgspec.structs.FieldInfo]:
    return {field.encode_name: field for field in msgspec.structs.fields(struct)}
