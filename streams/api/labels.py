"""Label sets whose names are not declared beforehand.

There can be one for each live object, so a set is packed into a single string, which costs a third of a tuple of
pairs: each name and then its escaped value, sorted by name, with newlines between them.
"""

import re
import sys
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache

SEPARATOR = "\n"  # No name has one, and in a value it is escaped.

_PAIR = re.compile(r'([^=,]+)="((?:[^"\\]|\\.)*)"')
_ESCAPED = re.compile(r"\\(.)")

# Gives back the first of equal strings. Python 3.12 before 3.12.7 never frees one that it has interned.
shared: Callable[[str], str] = lru_cache(1 << 16)(str) if (3, 12) <= sys.version_info < (3, 12, 7) else sys.intern


def pack(labels: Mapping[str, str]) -> str:
    """Equal sets give equal strings. The names must already be valid."""
    return SEPARATOR.join([packed_label(name, value) for name, value in sorted(labels.items())])


def packed_label(name: str, value: str) -> str:
    """Several of these, sorted and joined by `SEPARATOR`, are a packed set."""
    return f"{name}{SEPARATOR}{escape(value)}"


def unpack(packed: str) -> dict[str, str]:
    items = packed.split(SEPARATOR)
    return dict(zip(items[::2], map(_unescape, items[1::2]), strict=False))


def escape(value: str) -> str:
    return value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")


def _unescape(value: str) -> str:
    return _ESCAPED.sub(lambda found: "\n" if found[1] == "n" else found[1], value) if "\\" in value else value


# Other programs' scrapes, and the log's snapshots, have labels as the text between a series' braces.


def label_text(pairs: Iterable[tuple[str, str]]) -> str:
    """Sorted by name, so that equal sets give equal text."""
    return ",".join([f'{name}="{escape(value)}"' for name, value in sorted(pairs)])


def label_pairs(text: str) -> dict[str, str]:
    return {name: _unescape(value) for name, value in _PAIR.findall(text)}


def from_stored(labels: str) -> str:
    """A packed set, given one as a snapshot or a checkpoint has it."""
    return labels if SEPARATOR in labels else pack(label_pairs(labels))
