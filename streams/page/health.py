"""How far the numbers can be trusted, and what is down."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Annotated

from msgspec import Meta, Struct

_NOT_EXPECTED = ("absent", "retired", "ended")
_NAMED = 4  # in one sentence


class Nothing(Struct, frozen=True):
    pass


class Source(Struct):
    """Times are in milliseconds since the Unix epoch."""

    cluster: str
    system: str
    resource: str
    scope: str
    state: Annotated[str, Meta(description="`current`, `stale`, or why it is not watched, such as `forbidden`.")]
    gaps: int
    until: Annotated[int | None, Meta(description="Up to when it is known to be current.")]
    since: int | None = None

    @property
    def is_troubled(self) -> bool:
        return self.state != "current" and self.state not in _NOT_EXPECTED


class Health(Struct):
    problems: Annotated[list[str], Meta(description="A sentence for each thing that is down.")]
    troubled: Annotated[list[tuple[str, str]], Meta(description="Each cluster and system whose numbers are old.")]
    current: int
    expected: Annotated[int, Meta(description="The sources that should be current.")]
    until: Annotated[int | None, Meta(description="How far the most current source reaches.")]
    lag: Annotated[dict[str, int] | None, Meta(description="Records not yet folded, by system; null if not known.")]
    rows: list[Source]


def health_of(sources: Iterable[Source], problems: list[str], stale: str, lag: dict[str, int] | None = None) -> Health:
    """`stale` says what to suspect when a source has fallen silent. If it is empty, `problems` has the cause."""
    rows = sorted(sources, key=lambda each: (not each.is_troubled, each.state in _NOT_EXPECTED))
    troubled = [each for each in rows if each.is_troubled]
    by_state: dict[tuple[str, str], set[str]] = defaultdict(set)
    for each in troubled:
        by_state[each.state, each.cluster].add(each.system if each.state == "stale" else each.resource or each.system)
    sentences = []
    for (state, cluster), names in sorted(by_state.items()):
        subject = _listed(sorted(names)) + (f" in the cluster {cluster}" if cluster else "")
        if state != "stale":
            sentences.append(f"the watcher is not following {subject} ({state}), so those numbers are old or missing")
        elif stale:
            sentences.append(f"the numbers of {subject} are old: {stale}")
    if len(sentences) > _NAMED:
        sentences[_NAMED:] = [f"{len(sentences) - _NAMED} more sources are in trouble: see Health"]
    return Health(
        problems + sentences,
        sorted({(each.cluster, each.system) for each in troubled}),
        sum(each.state == "current" for each in rows),
        sum(each.state not in _NOT_EXPECTED for each in rows),
        max((each.until for each in rows if each.until), default=None),
        lag,
        rows,
    )


def _listed(names: list[str]) -> str:
    if len(names) > _NAMED + 1:
        names = [*names[:_NAMED], f"{len(names) - _NAMED} more"]
    return " and ".join(filter(None, (", ".join(names[:-1]), names[-1])))
