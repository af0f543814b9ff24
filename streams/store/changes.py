"""The changes of one object, read from the table `changes` as the sequencer once gave them."""

from collections.abc import Iterator
from math import inf

from msgspec import Raw

from streams.sequence.changes import ENDS, Change, Gap
from streams.store.contents import FROM_FILES, Contents
from streams.tables.coverage import kind_name

_NAMED = "name = $name AND ($cluster IS NULL OR cluster = $cluster)"
_CHANGES = f"""
    SELECT cluster, system, kind_id, concat_ws('/', nullif(namespace, ''), name), uid, epoch_ms(time), "offset", type,
        counts, first, encode(coalesce(object, '')), fields
    {FROM_FILES} WHERE {_NAMED}
"""
_GAPS = f"""
    SELECT cluster, system, kind, resource, scope, epoch_ms(since), epoch_ms(until) {FROM_FILES}
    WHERE cause = 'relisted' AND epoch_ms(until) >= $since
"""


def changes_of(contents: Contents, name: str, cluster: str | None) -> Iterator[Change | Gap]:
    """Of all objects of that name, with the gaps in their streams.

    If there is none, it gives a nameless change of each kind, so that a misspelt kind can be told from a wrong name.
    """
    every_file = contents.manifest.tables["changes"]
    # Only the files that have the name are worth their checksums.
    holding = f"SELECT DISTINCT parse_filename(filename) {FROM_FILES} WHERE {_NAMED}"
    names = {each for (each,) in contents.rows(holding, every_file, whole=False, name=name, cluster=cluster)}
    files = [file for file in every_file if file.path.rpartition("/")[2] in names]
    changes = [
        Change(*row[:-2], Raw(row[-2]), tuple(row[-1]))  # type: ignore[call-arg]
        for row in contents.rows(_CHANGES, files, name=name, cluster=cluster)
    ]
    kinds = {(change.cluster, change.system, change.kind) for change in changes}
    since = min((change.time for change in changes), default=0)
    gaps = [
        Gap(of_cluster, system, kind, *rest)
        for of_cluster, system, short_kind, *rest in contents.rows(_GAPS, contents.manifest.tables["gaps"], since=since)
        for *stream, kind in kinds
        if stream == [of_cluster, system] and kind_name(kind) == short_kind
    ]
    found: list[Change | Gap] = [*changes, *gaps]
    yield from sorted(found, key=_order)
    if not changes:
        for system, kind in contents.rows(f"SELECT DISTINCT system, kind_id {FROM_FILES}", every_file, whole=False):
            yield Change("", system, kind, "", "", 0, 0, "SEEN", False, False, Raw())


def _order(item: Change | Gap) -> tuple[float, ...]:
    """What a list found comes after its gap, and an object that takes another's name after that one's end."""
    return (item.until, -inf) if isinstance(item, Gap) else (item.time, item.offset, item.type not in ENDS)
