"""The types that add objects up: count, sum, integral and transitions."""

from sys import intern
from typing import Any

from streams.systems.custom import model
from streams.systems.custom.elements import element_labeller, identifier, one_of, selector, test_of
from streams.systems.custom.labelling import LabelSet
from streams.systems.custom.paths import getter
from streams.systems.custom.sheet import Draft, Writer
from streams.systems.custom.values import NANO, as_nanos, as_text


def total(index: int, rule: model.Count | model.Sum | model.Integral) -> Writer:
    """A count is a sum of ones, and an integral is a sum that the ledger multiplies by time."""
    select, passes, text_of = selector(rule), test_of(rule.when), element_labeller(rule)
    value_from = None if isinstance(rule, model.Count) else rule.value_from
    find_value = None if value_from is None else getter(value_from)
    is_integral = isinstance(rule, model.Integral)
    one = NANO if is_integral else 1

    def write(obj: Any, base: LabelSet, draft: Draft) -> None:
        rows = draft.holdings if is_integral else draft.gauges
        for key, element in select(obj):
            if passes and not passes(element):
                continue
            if not find_value:
                rows += (index, text_of(base, key, element), one)
            elif (value := find_value(element)) is not None:
                amount = as_nanos(value)
                # A counter must not fall.
                if amount is None or (is_integral and amount < 0):
                    draft.context.invalid = True
                else:
                    rows += (index, text_of(base, key, element), amount)

    return write


def transitions(index: int, rule: model.Transitions) -> Writer:
    """The token is an element and its value, so a change of labels alone counts nothing."""
    select, passes, text_of, identify = selector(rule), test_of(rule.when), element_labeller(rule), identifier(rule)
    find_value = None if rule.value_from is None else getter(rule.value_from)
    wanted = None if rule.to is None else one_of(rule.to)

    def write(obj: Any, base: LabelSet, draft: Draft) -> None:
        for key, element in select(obj):
            if passes and not passes(element):
                continue
            value = find_value(element) if find_value else ""
            if value is not None:
                text = value if type(value) is str else as_text(value)
                if wanted is None or text in wanted:
                    token = intern(f"{identify(key, element)}\n{text}")
                    draft.marks.append((index, token, text_of(base, key, element), 1))

    return write
