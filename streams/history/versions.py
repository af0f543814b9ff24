"""The answer of `history`: each version of an object, and what changed in it."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from msgspec import Struct

from streams.api.system import System
from streams.clock import timestamp
from streams.errors import UserError
from streams.history.changes import ObjectHistory, differences, spellings, unknown_kind
from streams.sequence.changes import Change, Gap


class HistoryQuestion(Struct, frozen=True):
    name: str  # KIND/NAME
    namespace: str = ""  # empty for all
    cluster: str = ""

    def kind_and_name(self) -> tuple[str, str]:
        kind, _, name = self.name.partition("/")
        if not (kind and name) or "/" in name:
            raise UserError(
                f"{self.name!r} is not KIND/NAME, such as workload/train-1; the namespace goes in --namespace"
            )
        return kind, name


class ObjectVersion(Struct):
    cluster: str
    kind: str
    name: str
    time: str
    type: str
    note: str
    object: dict[str, Any]
    differences: list[str]


class History(Struct):
    rows: list[ObjectVersion]


def history(
    changes_of: Callable[[str], Iterable[Change | Gap]], question: HistoryQuestion, systems: Mapping[str, System]
) -> History:
    """`changes_of` gives at least the changes of the objects of one name."""
    kind, name = question.kind_and_name()
    object_history = ObjectHistory(systems, kind, name, question.namespace or None)
    lives = object_history.lives(changes_of(name))
    declared = [spellings(each.id, each.plural) for system in systems.values() for each in system.kinds]
    known = set().union(*declared, *object_history.spellings.values())
    if kind.lower() not in known:
        raise unknown_kind(kind, known)
    rows = []
    for subject, life in lives.items():
        before: dict[str, Any] = {}
        for time, change, note, kept in life:
            # Of an object that is first seen as it is deleted, this shows the last state.
            rows.append(ObjectVersion(*subject, timestamp(time), change, note, kept, list(differences(before, kept))))
            before = {} if change in ("DELETED", "UNWATCHED") else kept
    return History(rows)
