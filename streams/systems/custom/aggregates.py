"""The types that add objects up: count, sum, integral and transitions."""

from typing import Any

from streams.api.labels import shared
from streams.systems.custom import model
from streams.systems.custom.definitions import Definition
from streams.systems.custom.elements import element_labeller, identifier, one_of, selector, test_of
from streams.systems.custom.facts import Draft, Writer
from streams.systems.custom.labelling import LabelSet, series_text
from streams.systems.custom.reading import Reader
from streams.systems.custom.values import NANO, as_nanos, as_text


def total(index: int, definition: Definition, rule: model.Count | model.Sum | model.Integral, reader: Reader) -> Writer:
    """A count is a sum of ones, and an integral is a sum that the engine multiplies by time."""
    select, passes = selector(rule, reader), test_of(rule.when, reader)
    labels_of = element_labeller(definition, rule, reader)
    value_from = None if isinstance(rule, model.Count) else rule.value_from
    find_value = None if value_from is None else reader.getter(value_from)
    is_integral = isinstance(rule, model.Integral)
    one = NANO if is_integral else 1

    def write(obj: Any, base: LabelSet, draft: Draft) -> None:
        for key, element in select(obj) if select else ((0, obj),):
            if (passes and not passes(element)) or (find_value and (value := find_value(element)) is None):
                continue
            amount = as_nanos(value) if find_value else one
            if amount is None or (is_integral and amount < 0):  # A counter must not fall.
                wanted = "a number" if amount is None else "0 or more"
                reader.reject_value(value, wanted, rule.path, value_from or ())
                continue
            row = index, series_text(base | labels_of(key, element) if labels_of else base), amount
            if is_integral:
                draft.holdings.append(row)
            else:
                draft.gauges += row

    return write


def transitions(index: int, definition: Definition, rule: model.Transitions, reader: Reader) -> Writer:
    """The token is an element and its value, so a change of labels alone counts nothing."""
    select, passes = selector(rule, reader), test_of(rule.when, reader)
    labels_of, identify = element_labeller(definition, rule, reader), identifier(rule, reader)
    find_value = None if rule.value_from is None else reader.getter(rule.value_from)
    wanted = None if rule.to is None else one_of(rule.to)
    prefix = f"{index} "

    def write(obj: Any, base: LabelSet, draft: Draft) -> None:
        for key, element in select(obj) if select else ((0, obj),):
            value = find_value(element) if find_value else ""
            if value is None or (passes and not passes(element)):
                continue
            text = value if type(value) is str else as_text(value)
            if wanted is None or text in wanted:
                token = shared(f"{prefix}{identify(key, element)}\n{text}" if identify else prefix + text)
                labels = series_text(base | labels_of(key, element) if labels_of else base)
                draft.marks.append((token, index, labels, 1))

    return write
