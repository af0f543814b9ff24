"""From when a configured metric is known: the log may have begun to keep its fields only later."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime

from streams.api.fields import covers, field_name, parse_field
from streams.fold.state import State
from streams.systems.custom.definitions import Definition
from streams.systems.custom.folding import CustomSystem, split_kind_id


def late_metrics(state: State) -> list[str]:
    """A sentence for each metric that the start of its kind's log does not answer."""
    return sorted(set(_late_metrics(state)))


def _late_metrics(state: State) -> Iterator[str]:
    for shard in state.shards.values():
        if not isinstance(shard.system, CustomSystem):
            continue
        place = f" of cluster {shard.cluster}" if shard.cluster else ""
        streams = [(each.kind, each.resource, each.kept, "a watcher runs") for each in shard.sources.values()]
        streams += [(kind_id, "", kept, "its files are published") for kind_id, kept in shard.kept_of_files.items()]
        for kind_id, resource, kept, remedy in streams:
            group, version, kind = split_kind_id(kind_id)
            for definition in shard.system.definitions(group, version, kind) if kept else ():
                if lateness := _lateness(definition, kind, kept, remedy):
                    yield f"{definition.name} for {resource or kind}{place} is {lateness}"


def _lateness(definition: Definition, kind: str, kept: Mapping[str, int], remedy: str) -> str:
    known = []
    for need in sorted(definition.needs):
        times = [since for name, since in kept.items() if covers(parse_field(name), need, kind)]
        if not times:
            return f"unknown: the log lacks {field_name(need)} until {remedy} with this configuration"
        known.append((min(times), field_name(need)))
    since, name = max(known, default=(0, ""))
    if since <= min(kept.values()):
        return ""
    time = datetime.fromtimestamp(since // 1000, UTC)
    return f"known from {time:%Y-%m-%dT%H:%M:%SZ}, when the log began to keep {name}"
