"""The fields that a metric's paths and expressions reach."""

from collections.abc import Iterable, Iterator, Sequence

from streams.api.fields import EVERY, LIST, PLAIN, SHAPE, Field
from streams.systems.custom import model
from streams.systems.custom.cel import compiled
from streams.systems.custom.model import Cel, Source
from streams.systems.custom.paths import Path, fields_of

DEFAULT_KEYS: tuple[Path, ...] = (("name",), ("type",))  # what tells a list's elements apart in Kubernetes' own kinds


def mentioned(of_object: Sequence[Source], rule: model.Rule) -> set[Field]:
    """All that it may look at. Only an object can tell whether `path` leads to one element or to several."""
    has_entries = _tries_each_key(rule) or bool(getattr(rule, "label_from_key", ""))
    within = list(_within(rule))
    if isinstance(rule, model.Transitions | model.Duration) and rule.path:
        starts = _starts(rule.path, None)
        of_object = [*of_object, *((*start, PLAIN) for start in starts)]  # Texts in a list are known by themselves.
    found = _fields(of_object, rule.path, EVERY if rule.path or has_entries else None, within)
    return _without_implied(set(map(_as_stored, found)))


def needed(of_object: Sequence[Source], rule: model.Rule) -> set[Field]:
    """Those without which it is unknown.

    A gauge or an info also tries its paths under each key of a map. Unless it labels by those keys, or can find a value
    nowhere else, the map is taken to be the one element that it means.
    """
    by_key = bool(getattr(rule, "label_from_key", ""))
    if isinstance(rule, model.Gauge) and _tries_each_key(rule) and not isinstance(rule.value_from, Cel):
        by_key = by_key or len(rule.value_from) > 1
    has_elements = rule.path or (by_key and not _tries_each_key(rule))
    to_elements = (EVERY if by_key else LIST) if has_elements else None
    return _without_implied(_fields(of_object, rule.path, to_elements, list(_within(rule))))


def tested(condition: model.Condition) -> Source:
    """To know that a value exists, the log need not store it."""
    source = condition.source
    return source if isinstance(source, Cel) or condition.among is not None or condition.not_in else (*source, SHAPE)


def has_expression(rule: model.Rule) -> bool:
    return any(isinstance(each, Cel) for each in (rule.path, *_within(rule)))


def _tries_each_key(rule: model.Rule) -> bool:
    return isinstance(rule, model.Gauge | model.Info) and not has_expression(rule)


def _within(rule: model.Rule) -> Iterator[Source]:
    """What is read of each element."""
    yield from rule.labels_from_path.values()
    if (value_from := getattr(rule, "value_from", None)) is not None:
        yield value_from
    yield from map(tested, getattr(rule, "when", ()))
    if isinstance(rule, model.Transitions | model.Duration):
        yield from [rule.key] if rule.key is not None else DEFAULT_KEYS if rule.path else ()
    if isinstance(rule, model.Duration):
        for moment in rule.start, rule.end:
            yield from [] if moment.timestamp is None else [moment.timestamp]
            yield from map(tested, moment.when)


def _fields(of_object: Iterable[Source], path: Source, to_elements: str | None, within: Sequence[Source]) -> set[Field]:
    """`to_elements` is the step from `path` to the elements there, if there can be any."""
    paths = [each for source in of_object for each in _paths(source, [()])]
    if isinstance(path, Cel):
        expression = compiled(path.cel)
        paths += [field[1:] for field in expression.reads]
        paths += [field[1:] for field, depth in expression.gives if depth > 1]
    starts = _starts(path, to_elements)
    paths += [each for source in within or [(SHAPE,)] for each in _paths(source, starts)]
    return fields_of(paths) - {(SHAPE,)}


def _starts(path: Source, to_elements: str | None) -> list[Path]:
    """The places in the object at which an element may stand."""
    ends = [(field[1:], depth) for field, depth in compiled(path.cel).gives] if isinstance(path, Cel) else [(path, 0)]
    return [end for end, _ in ends] + [(*end, to_elements) for end, depth in ends if to_elements and not depth]


def _paths(source: Source, starts: Sequence[Path]) -> list[Path]:
    """From the object, for a source that is read at these elements."""
    if not isinstance(source, Cel):
        return [start + source for start in starts]
    expression = compiled(source.cel)
    used = expression.reads | {field for field, _ in expression.gives}
    paths = [start + field[1:] for field in used for start in (starts if field[0] == "element" else [()])]
    return paths + [(*start, SHAPE) for start in starts]


def _as_stored(field: Field) -> Field:
    """Among stored fields, LIST says that the kind has a list there, and a configuration cannot know that."""
    while field[-2:] == (LIST, PLAIN):
        field = (*field[:-2], PLAIN)
    return tuple(EVERY if step == LIST else step for step in field)


def _without_implied(fields: set[Field]) -> set[Field]:
    """A field includes its own shape, and that of all that lies on the way to it."""
    on_the_way = {field[:end] for field in fields for end in range(len(field) - (field[-1:] == (SHAPE,)))}
    return {
        field
        for field in fields
        if not (field[-1:] in ((SHAPE,), (PLAIN,)) and field[:-1] in fields)
        and not (field[-1:] == (SHAPE,) and field[:-1] in on_the_way)
    }
