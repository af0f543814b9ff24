"""kube-state-metrics' three types, which give each object its own series.

Where its documentation and its program differ, these follow the program: dashboards rely on the latter.
"""

from math import isfinite
from typing import Any

from streams.systems.custom import model
from streams.systems.custom.facts import Draft, Writer
from streams.systems.custom.labelling import LabelSet, label, labeller, series_text
from streams.systems.custom.paths import getter
from streams.systems.custom.values import as_number


def gauge(index: int, rule: model.Gauge) -> Writer:
    find, find_value = getter(rule.path), getter(rule.value_from) if rule.value_from else None
    labels_of = labeller(rule.labels_from_path, {}, keep_empty=True) if rule.labels_from_path else None
    own_key = rule.value_from[0] if len(rule.value_from) == 1 and "," not in rule.value_from[0] else None
    missing, key_label = 0 if rule.nil_is_zero else None, rule.label_from_key

    def write(obj: Any, base: LabelSet, draft: Draft) -> None:
        found = find(obj)
        if type(found) is dict:
            write_entries(found, base, draft)
            return
        for element in found if type(found) is list else (found,):
            value = find_value(element) if find_value else element
            number = missing if value is None else as_number(value)
            if number is not None:
                text = series_text(base | labels_of(element) if labels_of else base)
                draft.gauges += (index, text, number if isfinite(number) else str(number))
            elif value is not None:
                draft.context.invalid = True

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


def state_set(index: int, rule: model.StateSet) -> Writer:
    find, find_value = getter(rule.path), getter(rule.value_from)
    labels_of = labeller(rule.labels_from_path, {}, keep_empty=True)
    states = [(state, label(rule.label_name, state)) for state in rule.list]

    def write(obj: Any, base: LabelSet, draft: Draft) -> None:
        found = find(obj)
        for element in found if type(found) is list else (found,):
            value = find_value(element)
            if type(value) is str:
                own, rows = labels_of(element), draft.gauges
                for state, state_label in states:
                    rows += (index, series_text({**base, **state_label, **own}), 1 if value == state else 0)
            elif value is not None:
                draft.context.invalid = True

    return write


def info(index: int, rule: model.Info) -> Writer:
    find, key_label = getter(rule.path), rule.label_from_key
    labels_of = labeller(rule.labels_from_path, {}, keep_empty=True)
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

    return write
