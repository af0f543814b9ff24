"""From when a configured metric is known: the log may have begun to keep its fields only later."""

from collections.abc import Iterator
from datetime import UTC, datetime

from streams.fold.state import State
from streams.systems.custom.fields import covers, field_name, parse_field
from streams.systems.custom.folding import CustomSystem, split_kind_id


def late_metrics(state: State) -> list[str]:
    """A sentence for each metric that the start of its kind's log does not answer."""
    return sorted(set(_late_metrics(state)))


def _late_metrics(state: State) -> Iterator[str]:
    for shard in state.shards.values():
        if not isinstance(shard.system, CustomSystem):
            continue
        place = f" of cluster {shard.cluster}" if shard.cluster else ""
        for source in [source for source in shard.sources.values() if source.kept]:
            group, version, kind = split_kind_id(source.kind)
            kept = [(parse_field(name), since) for name, since in source.kept.items()]
            for definition in shard.system.definitions(group, version, kind):
                known = {
                    field_name(need): min((since for have, since in kept if covers(have, need, kind)), default=None)
                    for need in sorted(definition.needs)
                }
                start = f"{definition.name} for {source.resource}{place} is"
                if lacking := next((name for name, since in known.items() if since is None), None):
                    yield f"{start} unknown: the log lacks {lacking} until a watcher runs with this configuration"
                elif known:
                    since, name = max((since or 0, name) for name, since in known.items())
                    if since > min(source.kept.values()):
                        time = datetime.fromtimestamp(since // 1000, UTC)
                        yield f"{start} known from {time:%Y-%m-%dT%H:%M:%SZ}, when the log began to keep {name}"
