"""What is typed into the page's filter: words, `label=value`, or a selector such as `name{label="value"}`."""

import re
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase
from typing import Annotated

from msgspec import Meta

from streams.errors import UserError

FilterText = Annotated[
    str, Meta(max_length=500, description='Words, `label=value`, or a selector such as `name{label=~"a|b.*"}`.')
]

_TERM = re.compile(r"""(\w+)\s*(=~|!~|!=|=)\s*(?:"((?:[^"\\]|\\.)*)"?|([^\s,}]*))|([^\s{},]+)(\{?)""")


class Filter:
    """Every term must hold. A word matches where a word of the name or of a label's value starts, in any case.

    So `search` finds `search-prod` and not `research`.
    """

    def __init__(self, text: str) -> None:
        self._family = ""
        self._words: list[re.Pattern[str]] = []
        self._labels: list[tuple[str, Callable[[str], bool], bool]] = []
        for label, operator, quoted, bare, word, brace in _TERM.findall(text):
            if brace:
                self._family = word
            elif word:
                self._words.append(re.compile(rf"(?<![^\W_]){re.escape(word)}", re.IGNORECASE))
            else:
                value = re.sub(r'\\(["\\])', r"\1", quoted) or bare
                self._labels.append((label, _pattern(value) if "~" in operator else value.__eq__, "!" in operator))

    def __bool__(self) -> bool:
        return bool(self._family or self._words or self._labels)

    def admits(self, family: str) -> bool:
        """A selector names one family. A dashboard may name a histogram by its buckets, sum or count."""
        return self._family in ("", family, f"{family}_bucket", f"{family}_sum", f"{family}_count")

    def matches(self, name: str, labels: Iterable[tuple[str, str]]) -> bool:
        """A label may come several times, as a queue's namespaces do. One that is missing is empty."""
        labels = list(labels)
        text = " ".join([name, *[value for _, value in labels]])
        return all(word.search(text) for word in self._words) and all(
            any(map(test, [value for label, value in labels if label == wanted] or [""])) != negated
            for wanted, test, negated in self._labels
        )


def _pattern(text: str) -> Callable[[str], bool]:
    """Only `|`, `.`, `.*` and `.+`: a whole regular expression could hold up the process that serves /metrics."""
    if re.search(r"[][(){}?*+^$\\]", re.sub(r"\.[*+]", "", text)):
        raise UserError(f"{text!r} is more than the filter can match: after =~ it takes only |, ., .* and .+")
    globs = text.replace(".*", "*").replace(".+", "?*").replace(".", "?").split("|")
    return lambda value: any(fnmatchcase(value, glob) for glob in globs)
