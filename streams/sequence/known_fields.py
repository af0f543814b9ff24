"""From when the log holds every change of each field of a stream.

A watcher stores the fields that its configuration needs, and logs no update that leaves those as they were. A set of
fields is called a *shape*. While a configuration is rolled out, watchers of two shapes take turns at moving the
cursor. Each then steps over changes of the fields that only the other stores, so those fields stop being known.
"""

from collections.abc import Collection, Mapping

from streams.api.fields import covers
from streams.sequence.records import Source

_IDENTITY = ("apiVersion", "kind")  # all that can be relied on in a shape whose list was lost


def of_shape(source: Source, shape: str) -> tuple[str, ...]:
    return source.shapes.get(shape, _IDENTITY)


def known_since(known: Mapping[str, int], field: str, kind_id: str) -> int | None:
    """None if the field is not known."""
    kind = kind_id.rpartition("/")[2]
    times = [since for name, since in known.items() if name == field or covers(name, field, kind)]
    return min(times, default=None)


def switch_shape(source: Source, shape: str) -> None:
    """A record of this shape is about to be taken. Only the fields that it has too stay known."""
    if shape != source.shape and source.cursor is not None:
        source.last_moves[source.shape] = source.cursor
    source.last_moves.pop(shape, None)
    source.shape, stored, known = shape, of_shape(source, shape), source.fields
    found = {name: known_since(known, name, source.kind) for name in (*known, *stored)}
    source.fields = {name: since for name, since in found.items() if since is not None and _holds(source, stored, name)}


def learn(source: Source, rv: int, now: int) -> None:
    """A list of the present shape has shown every object as it stood at `rv`."""
    stored = of_shape(source, source.shape)
    ahead = [of_shape(source, shape) for shape, cursor in source.last_moves.items() if cursor > rv]
    source.fields = {
        name: source.fields.get(name, now)
        for name in stored
        if name in source.fields or all(_holds(source, other, name) for other in ahead)
    }


def _holds(source: Source, stored: Collection[str], field: str) -> bool:
    return known_since(dict.fromkeys(stored, 0), field, source.kind) is not None
