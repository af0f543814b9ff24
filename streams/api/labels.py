"""Label sets as the text that stands between the braces of a series."""

import re
import sys
from collections.abc import Callable, Iterable
from functools import lru_cache

_PAIR = re.compile(r'([^=,]+)="((?:[^"\\]|\\.)*)"')
_SLOT = re.compile(r"(?:\b\w+=~)?\n", re.ASCII)
_ESCAPED = re.compile(r"\\(.)")

# Gives back the first of equal strings. Python 3.12 before 3.12.7 never frees one that it has interned.
shared: Callable[[str], str] = lru_cache(1 << 16)(str) if (3, 12) <= sys.version_info < (3, 12, 7) else sys.intern


def escape(value: str) -> str:
    return value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")


def label_text(pairs: Iterable[tuple[str, str]]) -> str:
    """Sorted by name, so that equal sets give equal text. The names must already be valid."""
    return ",".join([f'{name}="{escape(value)}"' for name, value in sorted(pairs)])


def label_pairs(text: str) -> dict[str, str]:
    """The inverse of `label_text`."""
    return {
        name: _ESCAPED.sub(lambda found: "\n" if found[1] == "n" else found[1], value)
        for name, value in _PAIR.findall(text)
    }


def slot_after(name: str) -> str:
    """Stands for some labels in a pattern. It sorts just after the label `name`, and no label has a newline."""
    return f"{name}=~\n" if name else "\n"


def around_slots(pattern: str) -> list[str]:
    return _SLOT.split(pattern)
