"""A changed configuration on a log that an earlier one wrote."""

import copy
import json

from streams.exposition.tables import Export, render, table_of
from streams.files.convert import Converter
from streams.files.redactor import Redactor
from streams.fold.snapshot import snapshot
from streams.fold.state import State
from streams.history.field_coverage import late_metrics
from streams.sequence import codec, records
from tests.support.configs import widget, widget_rules
from tests.support.folding import START, fold, series
from tests.support.pods import timestamp

PHASES = "{name: phases_total, each: {type: Transitions, transitions: {valueFrom: [status, phase]}}}"
TIERS = "{name: tiers_total, each: {type: Transitions, transitions: {valueFrom: [spec, tier]}}}"
TIERED = "{name: tiered, when: [{path: [spec, tier]}], each: {type: Count}}"
UNTIERED = "{name: untiered, when: [{path: [spec, tier], exists: false}], each: {type: Count}}"


def header(rules, at):
    (kind,) = rules.systems["custom"].kinds
    return kind, {"v": 1, "cluster": "", "system": "custom", "time": START + at * 1000}


def about(kind, rv, phase, tier):
    body = codec.encode_object(kind.store(copy.deepcopy(widget(spec={"tier": tier}, status={"phase": phase}))))
    return {"kind": kind.id, "name": "default/a", "uid": "a", "rv": rv, "object": body}


def listed(rules, rv, phase, tier):
    """The records of a watcher that has `rules`. Each resourceVersion is also the time, in seconds."""
    kind, head = header(rules, rv)
    return [
        records.ListStart(**head, list=str(rv), kind=kind.id, resource="widgets", epoch=1, rv=rv, kept=kind.fields),
        records.Listed(**head, list=str(rv), **about(kind, rv, phase, tier)),
        records.ListEnd(**head, list=str(rv), count=1),
    ]


def changed(rules, rv, phase, tier):
    kind, head = header(rules, rv)
    return records.Modified(**head, epoch=1, prev=rv - 1, **about(kind, rv, phase, tier))


def folded(rules, log, keep_objects=False):
    state = State(rules.systems, keep_objects=keep_objects)
    state.fold(log)
    return state


def own(found):
    return {name: value for name, value in found.items() if not name.startswith("kubefold_")}


def test_a_new_metric_has_the_past_that_was_kept():
    old, new = widget_rules(keep="[[spec]]"), widget_rules(PHASES, TIERS)
    log = [*listed(old, 1, "A", "tin"), changed(old, 2, "B", "gold"), changed(old, 3, "C", "gold")]
    assert own(fold(*log, rules=new)) == {"phases_total": 2, "tiers_total": 1}
    assert late_metrics(folded(new, log)) == []


def test_a_field_that_was_not_kept_is_unknown_and_its_arrival_is_no_transition():
    old, new = widget_rules(PHASES), widget_rules(PHASES, TIERS, UNTIERED)
    log = [*listed(old, 1, "A", "tin"), changed(old, 2, "B", "tin")]
    assert own(fold(*log, rules=new)) == {"phases_total": 1}
    assert late_metrics(folded(new, log))[0].startswith("tiers_total for widgets is unknown: the log lacks spec.tier")

    log += listed(new, 5, "C", "tin")
    assert own(fold(*log, rules=new)) == {"phases_total": 2}

    found = fold(*log, changed(new, 6, "C", "gold"), rules=new)
    assert own(found) == {"phases_total": 2, "tiers_total": 1}
    since = (
        'kubefold_field_known_since_timestamp_seconds{field="spec.tier",resource="widgets",scope="",system="custom"}'
    )
    assert found[since] == START / 1000 + 5
    assert late_metrics(folded(new, log)) == [
        f"{name} for widgets is known from 2026-01-01T00:00:05Z, when the log began to keep spec.tier"
        for name in ("tiers_total", "untiered")
    ]


def published(rules, rv, phase, tier):
    obj = widget(spec={"tier": tier}, status={"phase": phase, "startTime": timestamp(rv)})
    obj["metadata"]["resourceVersion"] = str(rv)
    return Converter(rules.systems, store=Redactor(rules.systems).record).read(json.dumps(obj).encode())


def test_a_field_that_publish_left_out_is_unknown_until_it_is_published_again():
    old, new = widget_rules(PHASES), widget_rules(PHASES, TIERS, UNTIERED, TIERED)
    log = [*published(old, 1, "A", "tin"), *published(old, 2, "B", "tin")]
    for each in log, list(snapshot(folded(old, log, keep_objects=True))):
        assert own(fold(*each, rules=new)) == {"phases_total": 1}
        assert "is unknown: the log lacks spec.tier until its files are" in late_metrics(folded(new, each))[0]

    log += [*published(new, 1, "A", "tin"), *published(new, 2, "B", "tin")]
    assert own(fold(*log, rules=new)) == {"phases_total": 1, "tiered": 1}
    assert late_metrics(folded(new, log))[0].startswith("tiered for Widget is known from 2026-01-01T00:00:02Z")


def test_after_a_snapshot_only_unchanged_metrics_keep_their_series():
    old = widget_rules(PHASES, TIERS)
    new = widget_rules(PHASES.replace("each", "help: Reworded, each"), TIERS.replace("tier]", "tier], to: [gold]"))
    log = [*listed(old, 1, "A", "tin"), changed(old, 2, "B", "iron")]
    trimmed = [*snapshot(folded(old, log, keep_objects=True)), changed(old, 3, "C", "gold")]
    text = b"".join(render([table_of(folded(new, trimmed))], Export())).decode()
    assert own(series(text)) == {"phases_total": 2, "tiers_total": 1}
