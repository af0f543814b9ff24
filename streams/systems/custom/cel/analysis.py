"""Which fields an expression reads. It is run once in the abstract, on fields in the place of values."""

from collections.abc import Iterable, Mapping
from functools import reduce
from typing import NamedTuple

from streams.api.fields import EVERY, LIST, PLAIN, SHAPE, Field, parse_fields
from streams.systems.custom.cel.syntax import Call, Constant, Literal, Loop, Name, Node, Select

VARIABLES = ("object", "element")

_DATA_SIZE = 1000  # what a value from an object is taken to weigh, against the length of a literal
_LARGEST_SIZE = 250 * _DATA_SIZE
_PASSING_THROUGH = frozenset({"dyn", "or", "orValue", "value", "optional.of"})
_INDEXING = frozenset({"_[_]", "_[?_]", "_?._"})
_OF_PLAIN_VALUES = frozenset(
    {"startsWith", "endsWith", "contains", "matches", "split", "lowerAscii", "upperAscii", "string", "int", "double"}
)
_READ_FOR_REQUESTS = parse_fields(
    "{containers[].resources, initContainers[].{resources, restartPolicy}, overhead, resources}"
)


class Value(NamedTuple):
    """What a part of an expression may give."""

    # Each field that it may be, with the number of lists that the expression has put around that.
    # The first step of such a field is the name of a variable.
    fields: frozenset[tuple[Field, int]] = frozenset()
    size: int = 1  # A rough measure, which shows an expression that doubles a text again and again.


class Analysis:
    """`reads` are the fields that decide the `result`, besides those that it is made of."""

    def __init__(self, tree: Node) -> None:
        self.reads: set[Field] = set()
        self.result = self._visit(tree, {name: Value(frozenset({((name,), 0)}), _DATA_SIZE) for name in VARIABLES})

    def _visit(self, node: Node, names: Mapping[str, Value]) -> Value:
        match node:
            case Constant(constant):
                value = Value(size=len(constant) + 1 if isinstance(constant, str) else 1)
            case Name(name):
                value = names.get(name, Value())
                self._read(value, SHAPE)
            case Select(operand, key, only_tests):
                value = self._step(self._visit(operand, names), key)
                value = Value() if only_tests else value
            case Literal(is_list, items):
                value = _either(self._visit(item, names) for item in items)
                value = _in_list(value) if is_list else self._use(value)
            case Loop():
                value = self._loop(node, names)
            case Call():
                value = self._call(node, [self._visit(argument, names) for argument in node.arguments])
        if value.size > _LARGEST_SIZE:
            raise ValueError("it could build a value hundreds of times the size of the object")
        return value

    def _loop(self, loop: Loop, names: Mapping[str, Value]) -> Value:
        over, start = self._visit(loop.over, names), self._visit(loop.start, names)
        self._read(over, EVERY, SHAPE)  # A loop over a map takes its keys.
        inside = {**names, loop.variable: self._step(over, LIST), loop.accumulator: start}
        self._use(self._visit(loop.condition, inside))
        step = self._visit(loop.step, inside)
        accumulated = Value(start.fields | step.fields, max(start.size, step.size))
        return self._visit(loop.result, {**names, loop.accumulator: accumulated})

    def _call(self, call: Call, values: list[Value]) -> Value:
        function, constants = call.function, [each.value for each in call.arguments if isinstance(each, Constant)]
        last = call.arguments[-1] if call.arguments else None
        if function == "lists.range":
            raise ValueError("lists.range is not available, since its cost has no bound")
        if function in _PASSING_THROUGH or (function == "flatten" and last == Constant(0)):
            return _either(values)
        if function in _INDEXING:
            self._use(values[1], plain=True)
            return self._step(
                values[0], last.value if isinstance(last, Constant) and type(last.value) is str else EVERY
            )
        if function == "podRequests":
            for steps in _READ_FOR_REQUESTS:
                self._use(reduce(self._step, steps, values[0]))
            return self._use(values[1])
        if function == "_?_:_":
            self._use(values[0])
            return _either(values[1:])
        if function == "_+_":  # It may join lists, of whose elements only a part is then read.
            self.reads |= {(*field, PLAIN) for field, depth in _either(values).fields if not depth}
            return _either(values)
        if function in ("size", "hasValue"):
            self._read(values[0], *((EVERY, SHAPE) if function == "size" else (SHAPE,)))
            return Value()
        if function == "@in" and isinstance(key := call.arguments[0], Constant) and type(key.value) is str:
            self._read(values[1], key.value, SHAPE)
            self._read(values[1], PLAIN)
            return Value()
        plain = function in _OF_PLAIN_VALUES or (function in ("_==_", "_!=_") and bool(constants))
        used = self._use(_either(values), plain=plain)
        return Value(size=values[0].size * values[2].size) if function == "replace" else used

    def _step(self, value: Value, step: str) -> Value:
        """To a key or an element. If there is none the expression fails, so at least that much is read."""
        below = frozenset((field, depth - 1) if depth else ((*field, step), 0) for field, depth in value.fields)
        self._read(Value(below), SHAPE)
        return Value(below, value.size)

    def _read(self, value: Value, *steps: str) -> None:
        """Inside a list that the expression has made, "*" stands for that list's elements."""
        for field, depth in value.fields:
            self.reads.add(field + (steps[-1:] if depth else steps))

    def _use(self, value: Value, *, plain: bool = False) -> Value:
        """All of it is read. A loop's variable that is used as a `plain` value needs only the keys of a map."""
        for field, _ in value.fields:
            self.reads.add((*field, PLAIN) if plain and field[-1] == LIST else field)
        return Value(size=value.size)


def _either(values: Iterable[Value]) -> Value:
    each = list(values)
    return Value(frozenset(field for value in each for field in value.fields), sum(value.size for value in each))


def _in_list(value: Value) -> Value:
    return Value(frozenset((field, depth + 1) for field, depth in value.fields), value.size)
