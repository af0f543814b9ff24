"""What the sequencer knows of the sources, as rows for an engine."""

from collections.abc import Iterator

from streams.api.fields import plain_name
from streams.api.metrics import Row
from streams.api.system import KNOWN_KINDS, Guest
from streams.engine import health
from streams.engine.engine import Engine
from streams.sequence.known_fields import known_since
from streams.sequence.records import Source
from streams.sequence.sequencer import Sequencer


def rows(sequencer: Sequencer, engine: Engine) -> Iterator[Row]:
    sources = [source for source in sequencer.sources.values() if source.reported]
    if guest := engine.guest:
        for source in sources if is_logged_version(sequencer, engine) else ():
            yield from _guest_rows(guest, source)
        return
    for kind in sequencer.objects:
        yield KNOWN_KINDS, (kind, None), 1
        if sequencer.system == "custom":
            yield health.IN_CUSTOM, (kind,), 1
    for source in sources:
        yield from _source_rows(sequencer.system, source)


def is_logged_version(sequencer: Sequencer, engine: Engine) -> bool:
    """For a guest's engine: False if the log has objects of the host kind, but all in another version."""
    assert engine.guest
    objects = engine.objects_of(engine.guest.host.id)
    return bool(objects and objects.facts) or not sequencer.objects.get(engine.guest.host.id)


def _source_rows(system: str, source: Source) -> Iterator[Row]:
    labels = (system, source.resource, source.scope)
    yield health.WATCHED, labels, int(source.state == "watching")
    yield health.GAPS, labels, source.gaps
    if source.current:
        yield health.CURRENT, labels, source.current
    if source.state != "watching":
        yield health.UNWATCHED, (*labels, source.state), 1
    for field, since in source.fields.items() if system == "custom" else ():
        yield health.KNOWN_SINCE, (*labels, plain_name(field)), since


def _guest_rows(guest: Guest, source: Source) -> Iterator[Row]:
    """With the labels that they would have in `custom`, so that users need not know where a kind is logged."""
    if source.kind == guest.host.id:
        resource = ".".join(filter(None, (guest.host.plural, guest.kind.versions[0], guest.host.group)))
        for field in guest.kind.fields:
            if (since := known_since(source.fields, field, source.kind)) is not None:
                yield health.KNOWN_SINCE, (guest.system.name, resource, source.scope, plain_name(field)), since
