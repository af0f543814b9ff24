"""YAML text into the classes of `model`, with a line number for every mistake.

The wanted type decides how a scalar is read, as in kube-state-metrics: where text is wanted, `0`, `Off`
and `1.10` are text. That, and the line numbers, is why this works on nodes and not on loaded values.
"""

from collections.abc import Collection
from difflib import get_close_matches
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, cast, get_args, get_origin

import msgspec
import yaml

from streams.config.findings import Findings
from streams.systems.custom.model import File, Lenient

MAX_BYTES = 2 << 20  # twice what a ConfigMap holds
MAX_NODES = 500_000  # with aliases written out
MAX_DEPTH = 50

_BOOLEANS = {**dict.fromkeys(("true", "yes", "y", "on"), True), **dict.fromkeys(("false", "no", "n", "off"), False)}
_SHAPES = {yaml.MappingNode: "a map", yaml.SequenceNode: "a list", yaml.ScalarNode: "a single value"}
_MISTAKEN: Any = object()


def read_documents(name: str, data: bytes, findings: Findings) -> list[File]:
    """Whatever holds an error is left out, so that the rest can still be checked."""
    if len(data) > MAX_BYTES:
        findings.add(name, 1, f"the file is over the limit of {MAX_BYTES >> 20} MiB: split it up")
        return []
    try:
        _refuse_bombs(data)
        roots = list(yaml.compose_all(data, yaml.CSafeLoader))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        findings.add(name, line, f"cannot be read as YAML: {' '.join(filter(None, (error.problem, error.context)))}")
        return []
    except yaml.reader.ReaderError as error:
        findings.add(name, data.count(b"\n", 0, error.position) + 1, f"is not UTF-8 text: {error.reason}")
        return []
    reader = _Reader(name, findings)
    files = [reader.read_file(root) for root in roots if not _is_null(root)]
    return [file for file in files if file is not _MISTAKEN]


def _refuse_bombs(data: bytes) -> None:
    """Measure the document from the parser's events, before anything recurses into it."""
    total = 0
    sizes: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    for event in yaml.parse(data, yaml.CSafeLoader):
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, total))
            sizes[event.anchor] = MAX_NODES  # an alias to it from within has no end
            total += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            sizes[anchor] = total - start
        elif isinstance(event, yaml.AliasEvent):
            total += sizes.get(event.anchor, 1)
        elif isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = size = 1 + len(event.value) // 64
            total += size
        if total > MAX_NODES or len(opened) > MAX_DEPTH:
            problem = f"over the limit of {MAX_NODES:,} values, aliases included, or of {MAX_DEPTH} levels"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=cast(yaml.Mark, event.start_mark))


def _is_null(node: yaml.Node) -> bool:
    return bool(node.tag == "tag:yaml.org,2002:null")


def _suggestion(word: str, choices: Collection[str]) -> str:
    by_lower_case = {choice.lower(): choice for choice in choices}
    if near := get_close_matches(word[:100].lower(), by_lower_case, 1):
        return f"did you mean {by_lower_case[near[0]]!r}?"
    return f"expected one of {', '.join(choices)}"


class _Reader:
    def __init__(self, name: str, findings: Findings) -> None:
        self._name = name
        self._findings = findings

    def read_file(self, root: yaml.Node) -> Any:
        file = self._read(root, File, "the file")
        if file is not _MISTAKEN and root.value and not self._findings.has_any(file, "spec", "sampling"):
            return self._mistake(root, "the file has neither 'spec' nor 'sampling' at its top level")
        return file

    def _read(self, node: yaml.Node, wanted: Any, what: str) -> Any:
        origin, arguments = get_origin(wanted), get_args(wanted)
        if wanted is Any:
            return None
        if origin is Annotated:
            return self._constrained(node, self._read(node, arguments[0], what), wanted, what)
        if origin in (Union, UnionType):
            choices = [each for each in arguments if each is not NoneType]
            return self._read(node, str if str in choices and node.tag.endswith(":str") else choices[0], what)
        is_struct = origin is None and issubclass(wanted, msgspec.Struct)
        is_map = is_struct or origin is dict
        shape = yaml.MappingNode if is_map else yaml.SequenceNode if origin in (tuple, list) else yaml.ScalarNode
        if type(node) is not shape:
            hint = ": put a lookup such as '[type=Ready]' in quotes" if wanted is str and "=" in str(node.value) else ""
            return self._mistake(node, f"{what} must be {_SHAPES[shape]}, not {_SHAPES[type(node)]}{hint}")
        if is_struct:
            return self._struct(node, wanted, what)
        if origin is dict:
            return self._map(node, arguments[1])
        if origin in (tuple, list):
            items = [self._read(item, arguments[0], f"an item of {what}") for item in node.value if not _is_null(item)]
            return origin(item for item in items if item is not _MISTAKEN)
        return self._scalar(node, wanted, what)

    def _scalar(self, node: yaml.Node, wanted: Any, what: str) -> Any:
        text = node.value
        if get_origin(wanted) is Literal:
            choices = get_args(wanted)
            chosen = next((choice for choice in choices if choice.lower() == text.lower()), None)
            return chosen or self._mistake(node, f"{what} cannot be {text!r}: {_suggestion(text, choices)}")
        try:
            return _BOOLEANS[text.lower()] if wanted is bool else wanted(text)
        except (KeyError, ValueError):
            expected = {bool: "true or false", int: "a whole number"}.get(wanted, "a number")
            return self._mistake(node, f"{what} must be {expected}, not {text!r}")

    def _constrained(self, node: yaml.Node, value: Any, wanted: Any, what: str) -> Any:
        try:
            return value if value is _MISTAKEN else msgspec.convert(value, wanted)
        except msgspec.ValidationError as error:
            meta = get_args(wanted)[1]
            cause = f"expected {meta.description}" if meta.pattern and meta.description else str(error)
            return self._mistake(node, f"{what} cannot be {value!r}: {cause}")

    def _map(self, node: yaml.Node, wanted: Any) -> dict[str, Any]:
        empty = "" if wanted is str else ()
        values = {
            name: empty if _is_null(value) else self._read(value, wanted, repr(name))
            for name, (_, value) in self._entries(node).items()
        }
        return {name: value for name, value in values.items() if value is not _MISTAKEN}

    def _struct(self, node: yaml.Node, wanted: type[msgspec.Struct], what: str) -> Any:
        fields = _fields(wanted)
        values, lines = {}, {"": node.start_mark.line + 1}
        for name, (key, value) in self._entries(node).items():
            if name not in fields:
                # A key that only holds an anchor is there on purpose.
                if not (wanted is File and name.startswith(("x-", "."))):
                    message = f"unknown key {name!r} in {what}: {_suggestion(name, fields)}"
                    self._findings.add(self._name, key.start_mark.line + 1, message, fatal=Lenient not in wanted.mro())
                continue
            lines[fields[name].name] = key.start_mark.line + 1
            if not _is_null(value):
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

    def _entries(self, node: yaml.Node, depth: int = 0) -> dict[str, tuple[yaml.Node, yaml.Node]]:
        """A map's own keys win over merged ones (`<<`), and of those the earlier."""
        own: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        merged: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        for key, value in node.value:
            if key.tag == "tag:yaml.org,2002:merge":
                for source in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    if isinstance(source, yaml.MappingNode) and depth < MAX_DEPTH:
                        merged = self._entries(source, depth + 1) | merged
                    else:
                        self._mistake(key, f"'<<' takes a map or a list of maps, at most {MAX_DEPTH} merges deep")
            elif not isinstance(key, yaml.ScalarNode):
                self._mistake(key, f"a key must be text, not {_SHAPES[type(key)]}")
            elif key.value in own:
                self._mistake(key, f"{key.value!r} is already set on line {own[key.value][0].start_mark.line + 1}")
            else:
                own[key.value] = key, value
        return merged | own

    def _mistake(self, node: yaml.Node, message: str) -> Any:
        self._findings.add(self._name, node.start_mark.line + 1, message)
        return _MISTAKEN


@cache
def _fields(struct: type[msgspec.Struct]) -> dict[str, msgspec.structs.FieldInfo]:
    return {field.encode_name: field for field in msgspec.structs.fields(struct)}
