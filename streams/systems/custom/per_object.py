"""kube-state-metrics' three types, which give each object its own series.

Where its documentation and its program differ, these follow the program: dashboards rely on the latter.
"""

from collections.abc import Sequence
from math import isfinite
from typing import Any

from streams.systems.custom import model
from streams.systems.custom.facts import Draft, Writer
from streams.systems.custom.labelling import LabelSet, label, labeller, series_text
from streams.systems.custom.reach import has_expression
from streams.systems.custom.reading import FAILED, Reader
from streams.systems.custom.values import as_number


def gauge(index: int, rule: model.Gauge, reader: Reader) -> Writer:
    find, find_value = reader.checked(rule.path), reader.checked(rule.value_from) if rule.value_from else None
    labels_of = labeller(rule.labels_from_path, {}, reader, keep_empty=True) if rule.labels_from_path else None
    own_key = None
    if not isinstance(rule.value_from, model.Cel) and len(rule.value_from) == 1 and "," not in rule.value_from[0]:
        own_key = rule.value_from[0]
    is_plain = not has_expression(rule)
    missing, key_label = 0 if rule.nil_is_zero else None, rule.label_from_key

    def write(obj: Any, base: LabelSet, draft: Draft) -> None:
        found = find(obj)
        if type(found) is dict and is_plain:
            write_entries(found, base, draft)
            return
        for labels, element in _elements(found, key_label, base):
            value = find_value(element) if find_value and element is not None else element
            number = missing if value is None else as_number(value)
            if number is not None:
                text = series_text(labels | labels_of(element) if labels_of else labels)
                draft.gauges += (index, text, number if isfinite(number) else str(number))
            elif value is not None and value is not FAILED:
                reader.reject_value(value, "a number", rule.path, rule.value_from)

    def write_entries(entries: dict[str, Any], base: LabelSet, draft: Draft) -> None:
        """`valueFrom` names a key of the map or of each entry. Labels come from both, and the map's win."""
        shared = labels_of(entries) if labels_of else {}
        for key, entry in entries.items():
            value = find_value(entry) if find_value and key != own_key else entry
            number = missing if value is None else as_number(value)
            if number is not None:
                labels = base | label(key_label, key) if key and key_label else base
                text = series_text(labels | labels_of(entry) | shared if labels_of else labels)
                draft.gauges += (index, text, number if isfinite(number) else str(number))

    return write


def state_set(index: int, rule: model.StateSet, reader: Reader) -> Writer:
    find, find_value = reader.checked(rule.path), reader.checked(rule.value_from)
    labels_of = labeller(rule.labels_from_path, {}, reader, keep_empty=True)
    states = [(state, label(rule.label_name, state)) for state in rule.list]

    def write(obj: Any, base: LabelSet, draft: Draft) -> None:
        found = find(obj)
        for element in found if type(found) is list else () if found is None or found is FAILED else (found,):
            value = find_value(element)
            if type(value) is str:
                own, rows = labels_of(element), draft.gauges
                for state, state_label in states:
                    rows += (index, series_text({**base, **state_label, **own}), 1 if value == state else 0)
            elif value is not None and value is not FAILED:
                reader.reject_value(value, "a text", rule.path, rule.value_from)

    return write


def info(index: int, rule: model.Info, reader: Reader) -> Writer:
    find, key_label = reader.checked(rule.path), rule.label_from_key
    labels_of = labeller(rule.labels_from_path, {}, reader, keep_empty=True)
    reads_scalars = () in rule.labels_from_path.values()

    def write(obj: Any, base: LabelSet, draft: Draft) -> None:
        found = find(obj)
        if type(found) is dict:
            # The map gives a series, and so does each entry for which there is a label.
            for key, entry in found.items():
                own = labels_of(entry) if reads_scalars or type(entry) in (dict, list) else {}
                if key and key_label:
                    own = label(key_label, key) | own
                if own:
                    draft.gauges += (index, series_text(base | own), 1)
        for element in found if type(found) is list else (found,):
            if own := labels_of(element):
                draft.gauges += (index, series_text(base | own), 1)

    def write_elements(obj: Any, base: LabelSet, draft: Draft) -> None:
        for labels, element in _elements(find(obj), key_label, {}):
            if element is not None and (own := labels | labels_of(element)):
                draft.gauges += (index, series_text(base | own), 1)

    return write_elements if has_expression(rule) else write


def _elements(found: Any, key_label: str, base: LabelSet) -> Sequence[tuple[LabelSet, Any]]:
    """Each with its labels so far. For a metric with an expression, a map is one element unless its keys are labels."""
    if type(found) is list:
        return [(base, element) for element in found]
    if type(found) is dict and key_label:
        return [(base | label(key_label, key), entry) for key, entry in found.items()]
    return () if found is FAILED else ((base, found),)
