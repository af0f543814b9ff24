"""Reads the totals that release 0.1.0 wrote, which held each series as text. Nothing else knows that form."""

from collections.abc import Iterator
from itertools import pairwise

import msgspec

from streams.api.labels import label_pairs, pack
from streams.engine.stores import Distribution
from streams.exposition.series import Amount, Family, Form, Patch
from streams.sequence import codec
from streams.worker.changelog import Totals


class _TextPatch(msgspec.Struct):
    family: Family
    section: str
    series: dict[str, str | None]  # the start of a series' text, with newlines as marks -> the rest, or None


class _TextTotals(msgspec.Struct):
    patches: list[_TextPatch]
    malformed: list[tuple[int, str]]


def decode_totals(line: bytes) -> Totals:
    if not line.startswith(b'{"v":1,'):
        return codec.decode_as(line, Totals)
    old = msgspec.json.decode(line, type=_TextTotals)
    return Totals(2, [patch for each in old.patches for patch in _typed(each)], old.malformed)


def _typed(patch: _TextPatch) -> Iterator[Patch]:
    for head, tail in patch.series.items():
        labels = pack(label_pairs(head.replace("\n", "").partition("{")[2]))
        form = Form()
        amount: Amount | None = None if tail is None else _number(tail)
        if tail and patch.family.type == "histogram":
            *buckets, total, _ = tail.split("\n")[:-1]
            bounds = [float(line.rpartition('"}')[0].rpartition('"')[2]) for line in buckets[:-1]]
            counts = [after - before for before, after in pairwise([0, *(int(_number(line)) for line in buckets)])]
            form, amount = Form(buckets=tuple(bounds)), Distribution(counts, _number(total))
        yield Patch(patch.family, patch.section, form, [(labels, amount)])


def _number(line: str) -> int | float:
    text = line.split()[-1]
    return int(text) if text.lstrip("-").isdecimal() else float(text)
