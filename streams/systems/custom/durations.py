"""The duration type: one observation for each start, made at the first end that follows it.

An object's memo holds a stopwatch for each element that has one, as three items: its name, its start in
milliseconds (None if that is unknown), and flags. The name begins with the digest of the metric's
definition, so that a changed metric inherits nothing.
"""

from collections.abc import Callable
from typing import Any

from streams.api.labels import shared
from streams.api.system import Context
from streams.systems.custom import model
from streams.systems.custom.definitions import Definition
from streams.systems.custom.elements import element_labeller, identifier, selector, test_of
from streams.systems.custom.facts import Draft, Writer
from streams.systems.custom.labelling import LabelSet, series_text
from streams.systems.custom.reading import Reader
from streams.systems.custom.values import as_millis

# How far the time at which a change is seen may lie from the cluster's timestamp for it.
SLACK_MS = 5000

_AT_START, _STOPPED = 1, 2


def duration(index: int, definition: Definition, rule: model.Duration, reader: Reader) -> Writer:
    select, identify = selector(rule, reader), identifier(rule, reader)
    labels_of = element_labeller(definition, rule, reader)
    object_passes, passes = test_of(definition.when, reader), test_of(rule.when, reader)
    time_of_start, time_of_end = _moment(rule.start, rule, reader), _moment(rule.end, rule, reader)
    starts_at_state, ends_at_deletion = rule.start.timestamp is None, rule.end.deleted
    # An end from before the start belongs to an earlier run, unless the two come from different clocks.
    slack = SLACK_MS if starts_at_state or rule.end.timestamp is None else 0
    digest = definition.digest

    def write(obj: Any, base: LabelSet, draft: Draft) -> None:
        context = draft.context
        memo = context.memo or ()
        earlier = {memo[at]: memo[at + 1 : at + 3] for at in range(0, len(memo), 3)}
        if identify:
            draft.memo += (digest, None, 0)  # says that this metric has seen the object
        for key, element in select(obj) if select else ((0, obj),):
            name = shared(f"{digest} {identify(key, element)}") if identify else digest
            start, flags = earlier.get(name, (None, 0))
            reached = time_of_start(element, context)
            if reached is None:
                flags &= ~_AT_START
            elif not starts_at_state:
                start, flags = reached, flags if reached == start else 0
            elif not flags & _AT_START:
                # An object that is in the state at first sight may have been so for long, unless this is its creation.
                start, flags = reached if digest in earlier or context.event == "ADDED" else None, _AT_START
            if flags & _STOPPED:
                # The mark stays, so that a version read out of turn, as in a list, cannot count it again.
                draft.marks.append((f"{name} {start}", index, "", None))
            elif start is not None:
                end = time_of_end(element, context)
                if ends_at_deletion or (end is not None and end >= start - slack):
                    flags |= 0 if ends_at_deletion else _STOPPED
                    if (not object_passes or object_passes(obj)) and (not passes or passes(element)):
                        amount = start if ends_at_deletion or end is None else max(end - start, 0)
                        text = series_text(_without_le(base | labels_of(key, element) if labels_of else base))
                        draft.marks.append((f"{name} {start}", index, text, amount))
            draft.memo += (name, start, flags)

    return write


def _moment(moment: model.Start, rule: model.Duration, reader: Reader) -> Callable[[Any, Context], int | None]:
    """Gives the moment's time, or None if the element is not at it."""
    holds, find = test_of(moment.when, reader), None if moment.timestamp is None else reader.getter(moment.timestamp)

    def time_of(element: Any, context: Context) -> int | None:
        if holds and not holds(element):
            return None
        if not find:
            return context.time
        if (value := find(element)) is None:
            return None
        if (time := as_millis(value)) is None:
            reader.reject_value(value, "a time", rule.path, moment.timestamp or ())
        return time

    return time_of


def _without_le(labels: LabelSet) -> LabelSet:
    """A copied map may have a key `le`, which the buckets need."""
    if "le" not in labels:
        return labels
    return {name: text for name, text in labels.items() if name != "le"} | {"exported_le": f"exported_{labels['le']}"}
