"""Label sets as the text that stands between the braces of a series."""

import re
from collections.abc import Iterable

_PAIR = re.compile(r'([^=,]+)="((?:[^"\\]|\\.)*)"')
_ESCAPED = re.compile(r"\\(.)")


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
