"""The mistakes in configuration files, each with its place."""

from typing import NamedTuple

_LONGEST_MESSAGE = 400  # messages quote the file


class Finding(NamedTuple):
    file: str
    line: int
    message: str
    fatal: bool  # else kubefold starts all the same, as kube-state-metrics would

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {'error' if self.fatal else 'warning'}: {self.message}"


class Findings:
    def __init__(self) -> None:
        self._found: set[Finding] = set()
        # By identity, since equal parts may stand on different lines. Holding the part keeps its id taken.
        self._places: dict[int, tuple[object, str, dict[str, int]]] = {}

    def in_order(self) -> list[Finding]:
        return sorted(self._found)

    def add(self, file: str, line: int, message: str, *, fatal: bool = True) -> None:
        self._found.add(Finding(file, line, message[:_LONGEST_MESSAGE], fatal))

    def place(self, part: object, file: str, lines: dict[str, int]) -> None:
        """`lines` has the line of each attribute that the file sets, and under "" that of the part itself."""
        self._places[id(part)] = part, file, lines

    def has_any(self, part: object, *attributes: str) -> bool:
        return not self._places[id(part)][2].keys().isdisjoint(attributes)

    def where(self, part: object, attribute: str = "") -> tuple[str, int]:
        _, file, lines = self._places[id(part)]
        return file, lines.get(attribute, lines[""])

    def about(self, part: object, attribute: str, message: str, *, fatal: bool = True) -> None:
        self.add(*self.where(part, attribute), message, fatal=fatal)
