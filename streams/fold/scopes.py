"""Which objects belong to a stream, and what becomes of them when a watcher's namespaces change."""

from typing import TYPE_CHECKING

from streams.fold.objects import Objects
from streams.sequence.records import ListStart, Source

if TYPE_CHECKING:
    from streams.fold.shard import Shard


def names_in(scope: str, objects: Objects) -> list[str]:
    prefix = f"{scope}/" if scope else ""
    return [name for name in objects.entries if name.startswith(prefix)]


def source_of_list(shard: "Shard", start: ListStart) -> Source:
    """The stream of all namespaces hands its cursor to each new one."""
    source = shard.source_of(start.kind, start.resource, start.scope)
    if source.cursor is None and (wider := shard.sources.get((start.kind, ""))):
        source.cursor, source.first_epoch, source.kept = wider.cursor, wider.first_epoch, wider.kept
        source.hidden = wider.hidden
    return source


def narrow(shard: "Shard", start: ListStart) -> None:
    """Let go of what the watcher no longer watches. That is no deletion, so it counts nothing."""
    scopes = start.namespaces or ("",)
    heirs = [shard.sources.get((start.kind, scope)) for scope in scopes]
    if all(heir and heir.cursor is not None for heir in heirs):
        for kind, scope in list(shard.sources):
            if kind == start.kind and scope not in scopes:
                forget_shapes(shard, shard.sources.pop((kind, scope)))
    if start.scope:
        objects = shard.objects_of(start.kind)
        for name in [name for name in objects.entries if name.partition("/")[0] not in scopes]:
            objects.drop(name, counted=False)


def forget_shapes(shard: "Shard", source: Source) -> None:
    source.shape, source.spent = "", {}
    shard.waiting.pop((source.kind, source.scope), None)
    for shape in source.shapes:
        shard.shelves.pop((source.kind, source.scope, shape), None)
