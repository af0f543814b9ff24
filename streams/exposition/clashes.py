"""Keeps sampled families from spoiling a scrape.

A target may serve any name with any type, and the folds of other clusters and systems know nothing of it,
so clashes can only be settled here, where all tables meet.
"""

from collections.abc import Collection, Mapping

SAMPLED = "~"  # starts the key of a sampled section, and is followed by its type and a space
_HISTOGRAM_ENDINGS = ("_bucket", "_sum", "_count")


def servable(name: str, sections: Mapping[str, Collection[str]], histograms: Collection[str]) -> list[str]:
    """The keys of a family's sections that can be served together, in order.

    A folded family goes before a sampled one even if their types agree, since sums over both would double.
    """
    keys = sorted(sections[name])
    if folded := _folded(keys):
        return folded
    if any(name.endswith(ending) and name.removesuffix(ending) in histograms for ending in _HISTOGRAM_ENDINGS):
        return []
    first_type = keys[0].partition(" ")[0]
    if first_type == f"{SAMPLED}histogram" and any(_folded(sections.get(name + end, ())) for end in _HISTOGRAM_ENDINGS):
        return []
    return [key for key in keys if key.startswith(f"{first_type} ")]


def _folded(keys: Collection[str]) -> list[str]:
    return [key for key in keys if not key.startswith(SAMPLED)]
