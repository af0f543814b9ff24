"""HTML in which all text is escaped, because only `tag` makes markup."""

from collections.abc import Iterable
from html import escape

MAX_TEXT_LENGTH = 300


class Markup(str):
    __slots__ = ()


def tag(name: str, *children: str | Iterable[str], **attributes: str) -> Markup:
    """`name` may end in classes, as in "p.note.warn"."""
    name, *classes = name.split(".")
    written = "".join(f' {key}="{escape(value)}"' for key, value in attributes.items())
    if classes:
        written += f' class="{" ".join(classes)}"'
    return Markup(f"<{name}{written}>{join(*children)}</{name}>")


def join(*children: str | Iterable[str]) -> Markup:
    return Markup("".join([_text(each) if isinstance(each, str) else join(*each) for each in children]))


def _text(text: str) -> str:
    if type(text) is Markup:
        return text
    return escape(text if len(text) <= MAX_TEXT_LENGTH else text[:MAX_TEXT_LENGTH] + "…")
