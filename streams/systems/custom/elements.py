"""What kubefold's own types have in common: the elements that `path` selects, and the `when` filter."""

from collections.abc import Callable, Iterable, Sequence
from itertools import groupby
from typing import Any

from streams.api.fields import EVERY
from streams.systems.custom import model
from streams.systems.custom.definitions import Definition
from streams.systems.custom.labelling import LabelSet, label, labeller
from streams.systems.custom.paths import Getter, getter
from streams.systems.custom.reach import DEFAULT_KEYS
from streams.systems.custom.reading import FAILED, Reader
from streams.systems.custom.values import as_text

Test = Callable[[Any], bool]
Element = tuple[int | str, Any]  # its position, or its key in a map; and its value


def selector(rule: model.Elements, reader: Reader) -> Callable[[Any], Iterable[Element]] | None:
    """A list gives its elements, a map its entries if `labelFromKey` is set, and anything else itself.

    None if the object itself is the one element.
    """
    by_key = bool(rule.label_from_key)
    if not rule.path and not by_key:
        return None
    stages: list[Getter | None] = []
    if isinstance(rule.path, model.Cel):
        stages.append(reader.getter(rule.path))
    else:
        for is_every, group in groupby(rule.path, EVERY.__eq__):
            steps = tuple(group)
            stages += [None] * len(steps) if is_every else [getter(steps)]

    def select(obj: Any) -> Iterable[Element]:
        values = [obj]
        for get in stages:
            if get:
                values = [found for value in values if (found := get(value)) is not None]
            else:
                values = [child for value in values for child in _children(value) if child is not None]
        elements: list[Element] = []
        for value in values:
            if type(value) is list:
                elements += enumerate(value, len(elements))
            elif by_key and type(value) is dict:
                elements += value.items()
            else:
                elements.append((len(elements), value))
        return elements

    return select


def _children(value: Any) -> Iterable[Any]:
    return value.values() if type(value) is dict else value if type(value) is list else ()


def element_labeller(
    definition: Definition, rule: model.Elements, reader: Reader
) -> Callable[[int | str, Any], LabelSet] | None:
    """None if elements have no labels of their own."""
    labels_of, key_label = labeller(rule.labels_from_path, {}, reader, keep_empty=False), rule.label_from_key

    def labels_with_key(key: int | str, element: Any) -> LabelSet:
        return label(key_label, key) | labels_of(element) if type(key) is str and key else labels_of(element)

    if not definition.late_labels:
        return labels_with_key if rule.labels_from_path or key_label else None
    of_object = labeller(definition.late_labels, {}, reader, keep_empty=False)
    return lambda key, element: of_object(reader.scope.object) | labels_with_key(key, element)


def identifier(rule: model.Transitions | model.Duration, reader: Reader) -> Callable[[int | str, Any], str] | None:
    """Gives the text by which an element is known again in the next version. None if there is only the object."""
    if not (rule.path or rule.label_from_key or rule.key):
        return None
    getters = [reader.getter(path) for path in (DEFAULT_KEYS if rule.key is None else [rule.key])]

    def identify(key: int | str, element: Any) -> str:
        if type(key) is int or rule.key is not None:
            for get in getters:
                if (found := get(element)) is not None:
                    return as_text(found)
        return element if type(key) is int and type(element) is str else str(key)

    return identify


def one_of(texts: Sequence[str]) -> frozenset[str]:
    """Conditions say "True" where other fields say true, and either spelling means both."""
    spellings = {each for text in texts if text.lower() in ("true", "false") for each in (text.lower(), text.title())}
    return frozenset({*texts, *spellings})


def test_of(conditions: Sequence[model.Condition], reader: Reader) -> Test | None:
    """None if there is nothing to test."""
    tests = [_test(condition, reader) for condition in conditions]
    if len(tests) < 2:
        return tests[0] if tests else None

    def all_hold(value: Any) -> bool:
        for test in tests:  # noqa: SIM110 (a generator would double the cost)
            if not test(value):
                return False
        return True

    return all_hold


def _test(condition: model.Condition, reader: Reader) -> Test:
    source = condition.source
    get = reader.checked(source)

    def is_true(element: Any) -> bool:
        if type(value := get(element)) is not bool and value is not None and value is not FAILED:
            reader.reject_value(value, "true or false", source)
        return value is True

    if isinstance(source, model.Cel) and not condition.has_test:
        return is_true
    among, not_in = None if condition.among is None else one_of(condition.among), one_of(condition.not_in or ())
    may_be_absent = among is None and (condition.exists is False or (condition.exists is None and bool(not_in)))
    may_exist = condition.exists is not False

    def holds(element: Any) -> bool:
        value = get(element)
        if value is None:
            return may_be_absent
        if value is FAILED:
            return False
        if among is None and not not_in:
            return may_exist
        text = value if type(value) is str else as_text(value)
        return may_exist and (among is None or text in among) and text not in not_in

    return holds
