"""An expression's syntax tree. The library gives it only as protobuf, of the type `cel.expr.CheckedExpr`."""

from typing import NamedTuple, Union


class Constant(NamedTuple):
    value: str | int | None  # None unless it is a text or an integer


class Name(NamedTuple):
    name: str


class Select(NamedTuple):
    operand: "Node"
    key: str
    only_tests: bool  # as in `has(a.b)`


class Call(NamedTuple):
    function: str  # An operator is a function too, such as "_+_".
    arguments: list["Node"]  # The `a` of `a.f(b)` comes first.


class Literal(NamedTuple):
    is_list: bool
    items: list["Node"]  # of a map: its keys and values


class Loop(NamedTuple):
    """What a macro such as `exists` or `map` expands to."""

    variable: str
    over: "Node"
    accumulator: str
    start: "Node"
    condition: "Node"
    step: "Node"
    result: "Node"


Node = Union[Constant, Name, Select, Call, Literal, Loop]  # noqa: UP007


def tree_of(serialized: bytes) -> Node:
    """The numbers here and below are those of the fields in the CEL specification's syntax.proto and checked.proto."""
    return _node(_Message(serialized).part(2).part(4))


def _node(expr: "_Message") -> Node:
    if expr.has(4):
        return Name(expr.part(4).text(1))
    if expr.has(5):
        select = expr.part(5)
        return Select(_node(select.part(1)), select.text(2), select.has(3))
    if expr.has(6):
        call = expr.part(6)
        return Call(call.text(2), [_node(each) for each in call.parts(1) + call.parts(3)])
    if expr.has(7):
        return Literal(True, [_node(each) for each in expr.part(7).parts(1)])
    if expr.has(8):
        entries = expr.part(8).parts(2)
        return Literal(False, [_node(each) for entry in entries for each in entry.parts(3) + entry.parts(4)])
    if expr.has(9):
        loop = expr.part(9)
        over, start, condition, step, result = (_node(loop.part(number)) for number in (2, 4, 5, 6, 7))
        return Loop(loop.text(1), over, loop.text(3), start, condition, step, result)
    constant = expr.part(3)
    return Constant(constant.text(6) if constant.has(6) else constant.integers.get(3))


class _Message:
    """Protobuf's wire format: each field is a number with a wire type, and then a value."""

    def __init__(self, data: bytes) -> None:
        self.integers: dict[int, int] = {}
        self._bytes: dict[int, list[bytes]] = {}
        at = 0
        while at < len(data):
            tag, at = _varint(data, at)
            number, wire_type = divmod(tag, 8)
            if wire_type == 0:
                self.integers[number], at = _varint(data, at)
                continue
            size, at = _varint(data, at) if wire_type == 2 else (8 if wire_type == 1 else 4, at)
            self._bytes.setdefault(number, []).append(data[at : at + size])
            at += size

    def has(self, number: int) -> bool:
        return number in self._bytes or bool(self.integers.get(number))

    def parts(self, number: int) -> list["_Message"]:
        return [_Message(data) for data in self._bytes.get(number, ())]

    def part(self, number: int) -> "_Message":
        return self.parts(number)[0]

    def text(self, number: int) -> str:
        return self._bytes.get(number, [b""])[0].decode()


def _varint(data: bytes, at: int) -> tuple[int, int]:
    end = next(index for index in range(at, len(data)) if data[index] < 128) + 1
    return sum((byte & 127) << 7 * place for place, byte in enumerate(data[at:end])), end
