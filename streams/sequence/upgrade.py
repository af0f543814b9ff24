"""Reads what release 0.1.0 wrote as if this one had written it. Nothing else knows the old forms."""

from functools import lru_cache

from msgspec.structs import replace

from streams.api.fields import SCRUBBED, unpacked
from streams.sequence.records import ListStart, ObjectRecord, Restored, Snapshot, Source

WHOLE_OBJECT = (f"{SCRUBBED}*",)  # It stored all the rest of a built-in kind, and did not say so.


def fields_of(record: ObjectRecord | ListStart) -> tuple[str, ...]:
    """The fields that a list, or an object from a file, holds. None are named if nothing was left out."""
    if record.fields:
        return unpacked(record.fields)
    if record.kept:
        return _scrubbed(record.kept)
    return () if record.system == "custom" else WHOLE_OBJECT


def sources_of(snapshot: Snapshot) -> list[Source]:
    """Copies, since the sequencer changes them."""
    sources = []
    for source in snapshot.sources:
        shapes, fields = dict(source.shapes), dict(source.fields)
        if source.cursor is not None and not source.epoch:
            shapes = {shape: _scrubbed(names) for shape, names in shapes.items()}
            fields = {SCRUBBED + name: since for name, since in source.kept.items()}
            if snapshot.system != "custom":
                shapes, fields = {"": WHOLE_OBJECT}, dict.fromkeys(WHOLE_OBJECT, snapshot.time)
        epoch = source.epoch or int(source.cursor is not None)
        sources.append(
            replace(source, epoch=epoch, shapes=shapes, fields=fields, last_moves=dict(source.last_moves), kept={})
        )
    return sources


def is_spare_copy(record: Restored) -> bool:
    """While two watchers stored different fields, a snapshot held a second version of each object."""
    return record.shelf is not None


@lru_cache(maxsize=256)
def _scrubbed(names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(SCRUBBED + name for name in names)
