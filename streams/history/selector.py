"""PromQL's series selectors, such as `name{queue="a",namespace=~"team-.*"}`."""

import re
from collections.abc import Callable
from difflib import get_close_matches
from functools import lru_cache

from streams.api.metrics import Histogram, Labels, Metric
from streams.errors import BAD_PATTERN, UserError
from streams.exposition.series import family_of, form_of
from streams.exposition.tables import Export

_MATCHER = r"""\s*([a-zA-Z_]\w*)\s*(=~|!~|!=|=)\s*("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')\s*"""
_SELECTOR = re.compile(rf"\s*([a-zA-Z_:][\w:]*)\s*(?:\{{((?:{_MATCHER}(?:,|(?=\}})))*)\s*\}})?\s*")


class Selector:
    def __init__(self, text: str, export: Export) -> None:
        found = _SELECTOR.fullmatch(text)
        if not found:
            raise UserError(f"""{text!r} is not a series: write 'name{{label="value"}}', with the single quotes""")
        self.name, self._export = found[1], export
        self._matchers = [
            (name, _test(operator, quoted)) for name, operator, quoted in re.findall(_MATCHER, found[2] or "")
        ]
        self.names = lru_cache(maxsize=None)(self._names)
        self.selects = lru_cache(maxsize=1 << 16)(self._selects)

    def served_name(self, metric: Metric) -> str:
        return self._export.name(family_of(metric))

    def check(self, metrics: list[Metric]) -> None:
        """Refuse a name or a label that none of `metrics` has."""
        named = [metric for metric in metrics if self.names(metric)]
        if not named:
            names = sorted(set(map(self.served_name, metrics)))
            near = sorted((name for name in names if self.name in name), key=len) or get_close_matches(self.name, names)
            hint = f"did you mean {near[0]}?" if near else "`kubefold metrics` lists them; your own need their --config"
            raise UserError(f"there is no metric {self.name}: {hint}")
        if all(metric.labels is not None for metric in named):
            known = {"cluster", *(name for each in named for name in (*(each.labels or ()), *dict(each.constant)))}
            for name, _ in self._matchers:
                if name not in known and not (name == "le" and isinstance(named[0], Histogram)):
                    raise UserError(f"{self.name} has no label {name}: it has {', '.join(sorted(known))}")

    def _names(self, target: object) -> bool:
        if not isinstance(target, Metric):
            return False
        suffixes = ("", "_bucket", "_sum", "_count") if isinstance(target, Histogram) else ("",)
        return any(self.name == name + end for name in (target.name, self.served_name(target)) for end in suffixes)

    def _selects(self, metric: Metric, labels: Labels, cluster: str) -> bool:
        """A histogram is one series here, so `le` selects nothing."""
        pairs = form_of(metric, cluster).labels(labels)
        ignored = "le" if isinstance(metric, Histogram) else ""
        return all(test(pairs.get(name, "")) for name, test in self._matchers if name != ignored)


def _test(operator: str, quoted: str) -> Callable[[str], bool]:
    wanted = re.sub(r"""\\([\\"'n])""", lambda found: "\n" if found[1] == "n" else found[1], quoted[1:-1])
    try:
        pattern = re.compile(wanted if "~" in operator else re.escape(wanted), re.DOTALL)
    except BAD_PATTERN as error:
        raise UserError(f"{wanted!r} is not a regular expression: {error}") from None
    return lambda value: bool(pattern.fullmatch(value)) != operator.startswith("!")
