"""Label selectors, as kubectl's -l takes them."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from streams.errors import UserError

Labels = Mapping[str, Any]
_KEY, _VALUE = r"[\w./-]+", r"[\w.-]*"
_EXISTS = re.compile(rf"(!?)\s*({_KEY})", re.ASCII)
_EQUALS = re.compile(rf"({_KEY})\s*(==?|!=)\s*({_VALUE})", re.ASCII)
_IN = re.compile(rf"({_KEY})\s+(in|notin)\s*\(([\w.,\s-]*)\)", re.ASCII)


def label_selector(text: str) -> Callable[[Labels], bool]:
    terms = [_term(each.strip()) for each in re.split(r",(?![^(]*\))", text)] if text.strip() else []
    return lambda labels: all(term(labels) for term in terms)


def _term(text: str) -> Callable[[Labels], bool]:
    if exists := _EXISTS.fullmatch(text):
        return lambda labels: (exists[2] in labels) != bool(exists[1])
    if match := _EQUALS.fullmatch(text) or _IN.fullmatch(text):
        key, values = match[1], [value.strip() for value in match[3].split(",")]
        # As in Kubernetes, an object without the label meets != and notin.
        return lambda labels: (labels.get(key) in values) != (match[2] in ("!=", "notin"))
    raise UserError(f"{text!r} is no label selector: write KEY=VALUE, KEY!=VALUE, KEY in (A,B), KEY or !KEY")
