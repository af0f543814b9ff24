import gzip
import json
import time
import tracemalloc
from pathlib import Path

import pytest
import yaml

from streams.errors import UserError
from streams.files import documents
from streams.files.convert import Converter
from streams.files.log import read_records, write_records
from streams.files.redactor import Redactor
from streams.rules import Rules
from streams.sequence import codec
from streams.sequence.records import Added, Deleted, Modified, Seen
from tests.support.folding import START
from tests.support.kueue import changed
from tests.support.logfiles import json_lines, watch_events
from tests.support.pods import pod, timestamp

SYSTEMS = Rules().systems
SAMPLES = Path(__file__).parents[3] / "shared" / "samples" / "kubectl"

A = changed(pod("a"), metadata={"labels": {"team": "Zoë", "since": "2026-01-01", "on": "yes"}})
EVENTS = watch_events(("ADDED", A), ("MODIFIED", pod("a", node="n", bound=5)), ("DELETED", pod("b", created=9)))
OBJECTS = [event["object"] for event in EVENTS]
LIST = {"apiVersion": "v1", "items": OBJECTS, "kind": "List"}
UNTYPED = [{key: value for key, value in each.items() if key not in ("kind", "apiVersion")} for each in OBJECTS]
LINES = json_lines(EVENTS).splitlines(keepends=True)
AS_EVENTS, AS_SEEN = [Added, Modified, Deleted], [Seen] * 3


@pytest.fixture
def read(tmp_path):
    def read(content, cluster="", store=None):
        path = tmp_path / "input"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return list(read_records([path], Converter(SYSTEMS, cluster, store)))

    return read


def indented(documents, indent=4):
    return "".join(json.dumps(each, indent=indent) + "\n" for each in documents)


def nested(depth):
    return json.dumps(changed(A, spec={"affinity": "HERE"})).replace('"HERE"', "[" * depth + "]" * depth)


FORMS = {
    "watch events": (json_lines(EVENTS), AS_EVENTS),
    "indented watch events": (indented(EVENTS), AS_EVENTS),
    "watch events on one line": (json_lines(EVENTS).replace("\n", ""), AS_EVENTS),
    "an array of watch events": (indented([EVENTS]), AS_EVENTS),
    "YAML watch events": (yaml.safe_dump_all(EVENTS, allow_unicode=True), AS_EVENTS),
    "objects": (json_lines(OBJECTS), AS_SEEN),
    "indented objects": (indented(OBJECTS), AS_SEEN),
    "objects indented by tabs": (indented(OBJECTS, "\t"), AS_SEEN),
    "objects on many lines without indentation": (indented(OBJECTS, 0), AS_SEEN),
    "YAML objects": (yaml.safe_dump_all(OBJECTS, explicit_start=True) + "---\n# nothing\n", AS_SEEN),
    "a list": (indented([LIST]), AS_SEEN),
    "a YAML list": (yaml.safe_dump(LIST), AS_SEEN),
    "the API server's list": (json_lines([{"kind": "PodList", "apiVersion": "v1", "items": UNTYPED}]), AS_SEEN),
}
SAVED = {
    "plain": str.encode,
    "gzip": lambda text: gzip.compress(text.encode()),
    "BOM and CRLF": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "PowerShell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "blank lines and no last newline": lambda text: f"\n \n{text.rstrip()}".encode(),
}


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_objects(read, caplog, form, saved):
    text, types = FORMS[form]
    found = read(SAVED[saved](text))
    assert [type(record) for record in found] == types
    assert [json.loads(bytes(record.object)) for record in found] == OBJECTS
    assert [(each.name, each.rv, each.time - START) for each in found] == [
        ("default/a", 1, 0),
        ("default/a", 2, 5000),
        ("default/b", 3, 9000),
    ]
    assert not caplog.messages


@pytest.mark.skipif(not SAMPLES.exists(), reason="no recorded kubectl output beside the checkout")
@pytest.mark.parametrize("stem", ["get-list", "get-one", "get-empty", "watch", "watch-events"])
def test_real_kubectl_output_reads_the_same_as_json_and_as_yaml(read, stem):
    redact = Redactor(SYSTEMS).record
    as_json, as_yaml = (
        read((SAMPLES / f"kubectl-{stem}.{end}").read_bytes(), store=redact) for end in ("json", "yaml")
    )
    assert bool(as_json) == (stem != "get-empty")
    assert [json.loads(codec.encode(each)) for each in as_json] == [json.loads(codec.encode(each)) for each in as_yaml]


def test_yaml_scalars_mean_what_kubectl_meant(read):
    spec = "{when: 2026-01-01T00:00:00Z, day: 2026-01-01, big: 1e+06, at: 12:30, mode: 0644, ok: true, <<: *base}"
    (record,) = read(f"apiVersion: v1\nkind: Pod\nmetadata: &base {{name: a}}\nspec: {spec}\n")
    assert json.loads(bytes(record.object))["spec"] == {
        "when": "2026-01-01T00:00:00Z",
        "day": "2026-01-01",
        "big": 1e6,
        "at": "12:30",
        "mode": 0o644,
        "ok": True,
        "name": "a",
    }


@pytest.mark.parametrize(
    ("parts", "seconds"),
    [
        ({"metadata": {"managedFields": [{"time": timestamp(7)}]}}, 7),
        ({"metadata": {"deletionTimestamp": timestamp(38), "deletionGracePeriodSeconds": 30}}, 8),
        ({"status": {"conditions": [{"lastUpdateTime": timestamp(6), "lastProbeTime": None}]}}, 6),
        ({"status": {"containerStatuses": [{"state": {"terminated": {"finishedAt": timestamp(4)}}}]}}, 4),
        ({"status": {"completionTime": "2026-01-01T01:00:03+01:00"}}, 3),
        ({"status": {"requeueState": {"requeueAt": timestamp(99)}, "notAfter": timestamp(99)}}, 0),
        ({"status": {"conditions": "wrong", "startTime": timestamp(2), "finishTime": "9999-01-01T00:00:00Z"}}, 2),
    ],
)
def test_an_objects_time_is_its_newest_timestamp_of_the_past(read, parts, seconds):
    assert read(json.dumps(changed(A, **parts)))[0].time == START + seconds * 1000


def test_an_export_mixes_with_kubectls_output_and_keeps_its_own_cluster(read):
    east, unnamed = (codec.encode(read(LINES[0], cluster)[0]).replace(b"\n", b"").decode() for cluster in ("east", ""))
    resorted = json.dumps(json.loads(east), sort_keys=True, indent=2)
    found = read("\n".join([east, LINES[1], unnamed, resorted]), cluster="west")
    assert [record.cluster for record in found] == ["east", "west", "west", "east"]


def test_an_empty_file_as_a_failed_kubectl_leaves_is_a_warning(read, caplog):
    assert read("\n") == []
    assert "the file is empty" in caplog.text


def test_what_is_not_folded_is_counted_and_a_broken_watch_is_reported(read, caplog):
    service = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "a"}, "type": "x", "items": 1}
    bookmark = {"type": "BOOKMARK", "object": {"kind": "Pod", "metadata": {"resourceVersion": "9"}}}
    error = {"type": "ERROR", "object": {"kind": "Status", "code": 410, "message": "too old"}}
    assert len(read(json_lines([service, bookmark, A, service, error]))) == 1
    assert "too old" in caplog.text
    assert "2 Service (v1)" in caplog.text


@pytest.mark.parametrize("form", ["watch events", "indented objects"])
def test_json_cut_anywhere_in_its_last_event_loses_only_that(read, caplog, form):
    write = json_lines if form == "watch events" else indented
    documents = (OBJECTS if "objects" in form else EVENTS)[::-1]
    head, whole = write(documents[:2]).encode(), write(documents).encode()
    for end in range(len(head) + 1, len(whole) - 1):
        caplog.clear()
        assert len(read(whole[:end])) == 2, whole[:end]
        assert "cut short" in caplog.text


def test_a_yaml_watch_cut_in_its_last_event_is_refused(read):
    head, whole = (yaml.safe_dump_all(events).encode() for events in (EVENTS[:2], EVENTS))
    for end in range(len(head) + len("---\no"), len(whole) - 1):
        with pytest.raises(UserError, match=r"input, line \d+: "):
            read(whole[:end])


BOMB = "a: &a [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"{name}: &{name} [{', '.join([f'*{inner}'] * 9)}]\n"
    for inner, name in zip("abcdefghijk", "bcdefghijkl", strict=True)
)
NAMELESS = {"apiVersion": "v1", "kind": "List", "items": [{"apiVersion": "v1", "kind": "Pod"}]}
RECORD = '{"type":"HEARTBEAT","v":%d,"cluster":"","system":"%s","time":%s}'

MALFORMED = {
    "a word": (LINES[0] + "oops\n" + LINES[1], "line 2: not valid JSON"),
    "a line cut in a string": (LINES[0] + LINES[1][:60] + "\n" + LINES[2], "line 2: "),
    "a line cut before a value": (LINES[0] + '{"type":"ADDED","object":\n' + LINES[2], "line 2: .* never ends"),
    "a missing comma": ('{\n  "kind": "Pod"\n  "a": 1\n}\n', "line 3: not valid JSON"),
    "a list cut short": (indented([LIST])[:-200], "line 1: .* never ends"),
    "a one-line list cut short": (json_lines([LIST])[:-200], "line 1: .* never ends"),
    "no Kubernetes object": (LINES[0] + '{"a": 1}\n', "line 2: expected a Kubernetes object"),
    "a number": (LINES[0] + "5\n", "line 2: expected a Kubernetes object"),
    "kubectl's table": ("NAME  READY\nweb   1/1\n", "line 1: .*kubectl's tables.*-o yaml"),
    "kubectl describe": ("Name:         a\nNamespace:    b\nEvents:  <none>\n", "line 1: .*kubectl describe.*-o yaml"),
    "an unknown event": (LINES[0].replace("ADDED", "CREATED"), "line 1: .*'CREATED'"),
    "an event without an object": ('{"type":"ADDED","object":null}\n', "line 1: expected a Kubernetes object"),
    "a nameless item": (indented([NAMELESS]), "line 5: item 1: a Pod has no metadata.name"),
    "a nameless YAML item": (yaml.safe_dump(NAMELESS), "line 3: item 1: a Pod has no metadata.name"),
    "a refusal": ('{"kind":"Status","apiVersion":"v1","message":"forbidden"}', "line 1: .*API server.*forbidden"),
    "Latin-1": (LINES[1].encode() + LINES[0].encode("latin-1") + LINES[2].encode(), "line 2: .*not UTF-8"),
    "binary": (bytes(range(1, 256)), "line 1: not UTF-8 text"),
    "broken YAML": ("kind: Pod\n  a: b\nc: d\n", "line 2: not valid YAML"),
    "YAML documents run together": (yaml.safe_dump(A) * 2, r"line \d+: 'apiVersion' is there twice"),
    "a YAML event without a type": (yaml.safe_dump_all([{"object": A}, EVENTS[1]]), "line 1: .* has no type"),
    "an alias bomb": (BOMB, r"line \d: aliases expand"),
    "an alias inside its anchor": ("a: &a [*a]\n", "line 1: the alias"),
    "deep JSON": (nested(300), "line 1: nested deeper than 250"),
    "very deep JSON": (nested(200_000), "line 1: nested deeper than 250"),
    "very deep YAML": ("a: " + "[" * 200_000, "line 1: nested deeper than 250"),
    "half a gzip file": (gzip.compress(json_lines(EVENTS).encode())[:-30], "gzip data is damaged"),
    "a newer record": (LINES[0] + RECORD % (2, "kueue", 1), "line 2: .*upgrade kubefold"),
    "a record of no system": (RECORD % (1, "other", 1), "line 1: 'other' is none of katib"),
    "a record with a wrong field": (RECORD % (1, "kueue", '"noon"'), "line 1: .*time"),
}


@pytest.mark.parametrize("case", MALFORMED)
def test_malformed_input_is_refused_quickly_with_its_place_and_cause(read, case):
    content, message = MALFORMED[case]
    started = time.process_time()
    with pytest.raises(UserError, match=f"input(, |: the ){message}"):
        read(content)
    assert time.process_time() - started < 2


def test_limits_are_the_same_with_and_without_redaction(read):
    huge = json.dumps(changed(A, metadata={"annotations": {"a": "x" * codec.MAX_OBJECT_BYTES}}))
    for store in None, Redactor(SYSTEMS).record:
        assert len(read(nested(codec.MAX_NESTING - 2), store=store)) == 1
        with pytest.raises(UserError, match="over the limit of 16 MiB"):
            read(huge, store=store)


@pytest.mark.parametrize("form", ["a list", "the API server's list"])
def test_a_document_over_the_limit_is_refused(read, monkeypatch, form):
    monkeypatch.setattr(documents, "MAX_DOCUMENT_BYTES", 500)
    with pytest.raises(UserError, match="line 1: a document is over the limit"):
        read(FORMS[form][0])


@pytest.mark.parametrize("indent", [4, 0])
def test_a_big_list_takes_linear_time(read, indent):
    def cost(size):
        text = indented([LIST | {"items": [A] * size}], indent)
        started = time.process_time()
        assert len(read(text)) == size
        return time.process_time() - started

    assert cost(8000) < 30 * cost(1000)


def test_memory_does_not_follow_the_length_of_a_file(tmp_path):
    path = tmp_path / "long.json"
    path.write_text(json_lines(EVENTS) * 5000)
    tracemalloc.start()
    count = sum(1 for _ in read_records([path], Converter(SYSTEMS)))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert count == 15_000
    assert peak < path.stat().st_size / 5


@pytest.mark.parametrize("name", ["log.jsonl", "log.jsonl.gz"])
def test_a_written_file_is_whole_or_untouched(read, tmp_path, name):
    found, path = read(indented(OBJECTS)), tmp_path / "out" / name
    path.parent.mkdir()

    def failing():
        yield found[0]
        raise UserError("Kafka went away")

    assert write_records(path, found) == 3
    with pytest.raises(UserError):
        write_records(path, failing())
    assert list(path.parent.iterdir()) == [path]
    text = gzip.decompress(path.read_bytes()) if name.endswith(".gz") else path.read_bytes()
    assert [json.loads(line)["object"] for line in text.splitlines()] == OBJECTS
