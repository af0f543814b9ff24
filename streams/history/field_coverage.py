"""From when a configured metric is known: the log may have begun to keep its fields only later."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime

from streams.api.fields import covers, plain_name
from streams.fold.source_health import is_logged_version
from streams.fold.state import State
from streams.systems.custom.definitions import ANY, Definition
from streams.systems.custom.folding import CustomSystem, split_kind_id


def late_metrics(state: State) -> list[str]:
    """A sentence for each metric that the start of its kind's log does not answer."""
    return sorted(set(_late_metrics(state)))


def _late_metrics(state: State) -> Iterator[str]:
    for shard, engine in state.engines():
        if not isinstance(engine.system, CustomSystem):
            continue
        sequencer, guest = shard.sequencer, engine.guest
        place = f" of cluster {shard.cluster}" if shard.cluster else ""
        streams = [(each.kind, each.resource, each.fields, "a watcher runs") for each in sequencer.sources.values()]
        streams += [(kind, "", known, "its files are published") for kind, known in sequencer.cursorless.fields.items()]
        for kind_id, resource, known, remedy in streams:
            if not known or (guest and guest.host.id != kind_id):
                continue
            group, version, kind = split_kind_id(guest.id if guest else kind_id)
            for definition in engine.system.definitions(group, version, kind):
                subject = f"{definition.name} for {resource or kind}{place}"
                if guest and not is_logged_version(sequencer, engine):
                    if definition.resource.version != ANY:
                        yield f"{subject} is unknown: the log has no {version} until {remedy} with this configuration"
                elif lateness := _lateness(definition, kind, known, remedy):
                    yield f"{subject} is {lateness}"


def _lateness(definition: Definition, kind: str, kept: Mapping[str, int], remedy: str) -> str:
    known = []
    for need in definition.needs:
        times = [since for name, since in kept.items() if covers(name, need, kind)]
        if not times:
            return f"unknown: the log lacks {plain_name(need)} until {remedy} with this configuration"
        known.append((min(times), plain_name(need)))
    since, name = max(known, default=(0, ""))
    if since <= min(kept.values()):
        return ""
    time = datetime.fromtimestamp(since // 1000, UTC)
    return f"known from {time:%Y-%m-%dT%H:%M:%SZ}, when the log began to keep {name}"
