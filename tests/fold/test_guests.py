"""Configured metrics on a kind that a built-in system logs read that system's records."""

import pytest
from msgspec.structs import replace

from streams.files.convert import Converter
from streams.fold.state import State
from streams.history.field_coverage import late_metrics
from streams.rules import Rules
from streams.sequence import codec
from tests.support import kueue
from tests.support.configs import WIDGET, config_text, rules_of, widget
from tests.support.folding import START, added, deleted, fold, modified, to_records
from tests.support.logfiles import WorkloadWatcher

WORKLOAD = "{group: kueue.x-k8s.io, version: v1beta2, kind: Workload}"
CREATED = "{name: own_created_total, each: {type: Transitions, transitions: {event: Created}}}"
LIVE = "{name: own_live, each: {type: Count}}"
WAITED = (
    "{name: own_wait, each: {type: Duration, duration: {buckets: [1], start: {when: [{path: [spec]}]},"
    " end: {when: [{path: [status, admission]}]}}}}"
)
RULES = rules_of(config_text(CREATED, LIVE, WAITED, kind=WORKLOAD))
A, B = kueue.workload("a"), kueue.workload("b")
EVENTS = added(A, 0), added(B, 5), modified(kueue.admit(A, "q"), 30), deleted(B, 40)


def own(*events, rules=RULES):
    return {name: value for name, value in fold(*events, only="own_", rules=rules).items() if "_bucket" not in name}


def systems_of(obj, rules):
    return [record.system for record in Converter(rules.systems).read(codec.encode(obj))]


def test_the_kind_is_logged_once_and_a_new_metric_has_its_past():
    assert systems_of(A, RULES) == ["kueue"]
    before_the_config = to_records(EVENTS, Rules())
    assert own(*before_the_config) == {"own_created_total": 2, "own_live": 1, "own_wait_count": 1, "own_wait_sum": 30}


def test_a_kind_that_is_logged_twice_counts_in_custom_alone():
    (guest,) = RULES.systems["kueue"].guests
    log = list(to_records(EVENTS, RULES))
    twice = [*log, *(replace(each, system="custom", kind=guest.id) for each in log[1:])]
    assert own(*twice) == {"own_created_total": 2, "own_live": 1}


def test_publish_goes_on_logging_a_kind_in_custom_where_the_log_has_it_there(pipeline, tmp_path):
    (guest,) = RULES.systems["kueue"].guests
    (first,) = to_records(EVENTS[:1], RULES)
    pipeline.write(first, replace(first, system="custom", kind=guest.id))
    (config := tmp_path / "config.yaml").write_text(config_text(LIVE, kind=WORKLOAD))

    pipeline.run("publish", "-", "--config", config, input=codec.encode(B).decode())
    assert "own_live 2\n" in pipeline.run("replay", "--config", config).stdout


def test_a_cluster_is_not_affected_by_what_another_logs_twice():
    (guest,) = RULES.systems["kueue"].guests
    east, west = (list(to_records(EVENTS[:2], RULES, cluster)) for cluster in ("east", "west"))
    found = own(*east, *west, replace(east[0], system="custom", kind=guest.id))
    assert (found['own_live{cluster="east"}'], found['own_live{cluster="west"}']) == (1, 2)


def test_another_version_is_not_read_and_replay_says_so():
    rules = rules_of(config_text(CREATED, LIVE, kind=WORKLOAD.replace("v1beta2", "v1beta1")))
    log = list(to_records(EVENTS, rules))
    state = State(rules.systems)
    state.fold(log)
    assert own(*log, rules=rules) == {}
    assert "own_live for Workload is unknown: the log has no v1beta1" in late_metrics(state)[1]


def test_an_object_that_comes_in_the_named_version_later_was_not_created_then():
    old = A | {"apiVersion": "kueue.x-k8s.io/v1beta1"}
    assert own(added(old), modified(A)) == {"own_live": 1}


@pytest.mark.parametrize(
    ("labels", "logged_by", "expected"),
    [
        (("{}", "{}"), ["kueue", "custom"], {"own_live": 2}),
        (("{of: job}", "{of: widget}"), ["kueue"], {'own_live{of="job"}': 1, 'own_live{of="widget"}': 1}),
    ],
)
def test_a_kind_that_shares_series_with_another_stays_in_custom(labels, logged_by, expected):
    metrics = [LIVE.replace("each", f"commonLabels: {each}, each") for each in labels]
    rules = rules_of(config_text(metrics[0], kind=WORKLOAD), config_text(metrics[1], kind=WIDGET))
    assert systems_of(A, rules) == logged_by
    assert own(added(A), added(widget()), rules=rules) == expected


def test_a_field_that_was_not_stored_is_known_from_the_list_that_has_it():
    metric = "{name: own_noted, when: [{path: [metadata, annotations, note], exists: false}], each: {type: Count}}"
    rules = rules_of(config_text(metric, kind=WORKLOAD))
    since = (
        'kubefold_field_known_since_timestamp_seconds{field="metadata.annotations.note",'
        'resource="workloads.v1beta2.kueue.x-k8s.io",scope="",system="custom"}'
    )
    watcher = WorkloadWatcher()
    log = watcher.list([A])
    assert own(*log, rules=rules) == {}
    assert since not in fold(*log, rules=rules)

    start, listed, end = watcher.list([A], at=60)
    fields = rules.systems["kueue"].kind(start.kind).fields
    log += [replace(start, rv=0, refreshes=start.rv, shape="wider", fields=fields), listed, end]
    assert own(*log, rules=rules) == {"own_noted": 1}
    assert fold(*log, rules=rules)[since] == START / 1000 + 60
