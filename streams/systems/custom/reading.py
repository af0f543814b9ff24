"""How a metric reads an object: by paths and by expressions, noting the values that it cannot use."""

from typing import Any

from streams.api.system import Context
from streams.systems.custom.cel import Failure, compiled
from streams.systems.custom.model import Cel, Source
from streams.systems.custom.paths import Getter, getter

FAILED: Any = object()
"""What `Reader.checked` gives for an expression that fails."""


class Scope:
    """The version that is being read. An expression on one of its elements can read all of it too."""

    __slots__ = ("context", "object")
    context: Context
    object: Any


class Reader:
    """One metric's."""

    def __init__(self, metric: str, scope: Scope) -> None:
        self._metric, self.scope = metric, scope

    def getter(self, source: Source) -> Getter:
        """An expression that fails gives None, as a path that leads nowhere does."""
        return self.checked(source, failed=None)

    def checked(self, source: Source, failed: Any = FAILED) -> Getter:
        if not isinstance(source, Cel):
            return getter(source)
        evaluate, scope = compiled(source.cel).evaluator(), self.scope

        def get(element: Any) -> Any:
            try:
                return evaluate(scope.object, element)
            except Failure as failure:
                self.reject(str(failure), source)
                return failed

        return get

    def reject(self, cause: str, *sources: Source) -> None:
        """Counts the object as invalid. `sources` lead to the value, one after the other."""
        if isinstance(last := sources[-1], Cel):
            field = " ".join(last.cel.split())
        else:
            field = ".".join(step for each in sources for step in ([each.cel] if isinstance(each, Cel) else each))
        self.scope.context.reject(field, cause, self._metric)

    def reject_value(self, value: Any, wanted: str, *sources: Source) -> None:
        shown = "a map" if type(value) is dict else "a list" if type(value) is list else f"{value!r:.60}"
        self.reject(f"{shown} is not {wanted}", *sources)
