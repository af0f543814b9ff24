"""An expression, compiled once: what it reads, and its value as plain JSON."""

import re
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Any

import msgspec

from streams.api.fields import Field
from streams.api.storing import picking
from streams.systems.custom.cel.analysis import VARIABLES, Analysis
from streams.systems.custom.cel.syntax import tree_of

_STRING = r"""[rR](?:'''.*?'''|\"\"\".*?\"\"\"|'[^']*'|"[^"]*")|('''|\"\"\"|'|")(?:\\.|.)*?\1"""
_LIST_MACRO = re.compile(rf"//[^\n]*|{_STRING}|(?P<macro>\.\s*(?:map|filter)\s*\()", re.DOTALL)
_STATUS_CODE = re.compile(r"^[A-Z_]+: (ERROR: <input>:)?| \[[A-Z_]+\]$| \(in container ''\)")
_JSON_TYPES = frozenset({int, float, bool, type(None)})
_MOST_REMEMBERED, _LONGEST_REMEMBERED = 1024, 1024
_MOST_READ = 4 << 20
_UNKNOWN = object()


class Failure(Exception):
    """The expression has no value for this object."""


class Expression:
    def __init__(self, text: str) -> None:
        """Raises ValueError with the cause."""
        try:
            from streams.systems.custom.cel.environment import ENVIRONMENT, ERROR
        except ImportError:
            raise ValueError("expressions need the extra `cel`: pip install 'kubefold[cel]'") from None
        try:
            # As it was written, so that the place of a mistake is right.
            self.type = ENVIRONMENT.compile(text).return_type().name()
            is_optional = self.type.startswith("optional")
            program = ENVIRONMENT.compile(_in_order(f"({text}\n).orValue(dyn(null))" if is_optional else text))
            analysis = Analysis(tree_of(program.serialize()))
        except (RuntimeError, ValueError) as error:
            raise ValueError(f"the expression is not valid: {_cause(str(error))}") from None
        if self.type == "BYTES" or self.type.startswith("TYPE"):
            raise ValueError(f"the expression gives {self.type.lower()}, which is no number or text")
        self.reads: set[Field] = analysis.reads
        self.gives = analysis.result.fields
        self._run, self._error = program.eval, ERROR
        self._recent: dict[bytes, Any] = {}
        # The library copies all that it is given, and the object also has the fields of other metrics.
        used = self.reads | {field for field, _ in self.gives}
        self._picks = [
            (name, at, picking(fields))
            for at, name in enumerate(VARIABLES)
            if (fields := [field[1:] for field in used if field[0] == name])
        ]

    def evaluator(self) -> Callable[[Any, Any], Any]:
        """For one place in one metric. It takes the object and the element, and raises Failure."""
        last_object, bytes_read = None, 0

        def value(*variables: Any) -> Any:
            nonlocal last_object, bytes_read
            if variables[0] is not last_object:
                last_object, bytes_read = variables[0], 0
            # To read all of a list for each of its elements takes time by the square of its length.
            if bytes_read > _MOST_READ:
                raise Failure(f"it reads more than {_MOST_READ >> 20} MiB for the elements of one object")
            data = {}
            for name, at, pick in self._picks:
                data[name] = pick(variables[at])
            inputs = msgspec.json.encode(data)
            bytes_read += len(inputs)
            found = self._recent.get(inputs, _UNKNOWN)
            return self._remember(inputs, self._evaluate(data)) if found is _UNKNOWN else found

        return value

    def _remember(self, inputs: bytes, value: Any) -> Any:
        """What an expression reads is mostly the same from one version to the next, and a look-up is far quicker."""
        if len(inputs) <= _LONGEST_REMEMBERED:
            if len(self._recent) >= _MOST_REMEMBERED:
                self._recent.clear()
            self._recent[inputs] = value
        return value

    def _evaluate(self, data: dict[str, Any]) -> Any:
        try:
            result = self._run(None, data)
            value = result.plain_value()
        except (RuntimeError, ValueError, OverflowError) as error:  # for one, after 10,000 turns of its loops
            raise Failure(_cause(str(error))) from None
        if type(value) in _JSON_TYPES:
            return value
        if type(value) is str and result.type() == self._error:
            raise Failure(_cause(value))
        return _as_json(value)


compiled = lru_cache(maxsize=4096)(Expression)


def _in_order(text: str) -> str:
    """The library takes a map's keys in an order that differs in each process, so a replay could give other labels.

    `flatten(0)` leaves a list as it is, and our environment has it give a map's keys, sorted.
    """
    return _LIST_MACRO.sub(lambda found: f".flatten(0){found[0]}" if found["macro"] else found[0], text)


def _as_json(value: Any) -> Any:
    if type(value) is str or type(value) in _JSON_TYPES:
        return value
    if type(value) is list:
        return [_as_json(item) for item in value]
    if type(value) is dict:
        return {key: _as_json(item) for key, item in sorted({str(key): item for key, item in value.items()}.items())}
    if not isinstance(value, datetime | timedelta):
        raise Failure("it gives no number or text")
    seconds = value.timestamp() if isinstance(value, datetime) else value.total_seconds()
    return int(seconds) if seconds.is_integer() else seconds


def _cause(message: str) -> str:
    return _STATUS_CODE.sub("", message.partition("\n")[0])
