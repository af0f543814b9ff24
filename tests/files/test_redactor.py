"""What the log stores of records from files."""

import gzip
import json

import orjson
import pytest

from streams.config.loading import load_config
from streams.files.convert import Converter
from streams.files.redactor import Redactor
from streams.fold.state import State
from streams.history.field_coverage import late_metrics
from streams.rules import Rules
from streams.sequence import codec
from tests.support import capsule
from tests.support.configs import widget_rules
from tests.support.folding import fold
from tests.support.pods import pod
from tests.support.process import ROOT

RELEASED = ROOT / "tests/data/formats/v1"
POD = '{group: "", version: v1, kind: Pod}'
TENANT = "{group: capsule.clastix.io, version: v1beta2, kind: Tenant}"
CONTAINER = {"name": "main", "image": "app", "env": [{"name": "TOKEN", "value": "SECRET"}], "args": ["SECRET"]}


def read(rules, document, how="record"):
    converter = Converter(rules.systems, store=getattr(Redactor(rules.systems), how))
    return converter.read(json.dumps(document).encode())


@pytest.mark.parametrize("configured", [False, True])
@pytest.mark.parametrize("path", sorted(RELEASED.glob("*.[at]r*.jsonl.gz")), ids=lambda path: path.name)
def test_publishing_what_the_release_stored_loses_nothing(path, configured):
    rules = Rules(config=load_config({"config": (RELEASED / "config.yaml").read_bytes()} if configured else {}))
    redactor = Redactor(rules.systems)
    for line in gzip.decompress(path.read_bytes()).splitlines():
        before = orjson.loads(codec.encode(codec.decode(line)))
        if before["type"] != "MALFORMED":
            assert orjson.loads(codec.encode(redactor.record(codec.decode(line)))) == before


@pytest.mark.parametrize(("system", "kind"), [("scheduler", "Pod"), ("custom", "v1/Pod")])
@pytest.mark.parametrize("claim", [{}, {"epoch": 1}, {"kept": ["spec"]}, {"fields": ["*", "spec.containers.*.env"]}])
def test_a_file_that_only_looks_like_an_export_leaks_nothing(system, kind, claim):
    obj = pod()
    obj["spec"]["containers"] = [CONTAINER]
    obj["metadata"]["annotations"] = {"token": "SECRET"}
    head = {"type": "ADDED", "v": 1, "cluster": "", "system": system, "time": 1, "kind": kind, "name": "a"}
    (record,) = read(Rules(), head | claim | {"object": obj})
    assert b"SECRET" not in codec.encode(record)


@pytest.mark.parametrize("how", ["record", "for_folding"])
def test_a_metric_on_a_built_in_kind_reads_from_a_file_what_a_watcher_would_store(how):
    labels = "{team: [metadata, annotations, team], container: [spec, containers, 0]}"
    rules = widget_rules(f"{{name: n, labelsFromPath: {labels}, each: {{type: Count}}}}", kind=POD)
    obj = pod()
    obj["spec"]["containers"] = [CONTAINER]
    obj["metadata"]["annotations"] = {"team": "ml"}
    found = fold(*read(rules, obj, how), rules=rules, only="n{")
    assert found == {'n{container="map[image:app name:main]",team="ml"}': 1}


def test_a_field_that_a_built_in_kind_leaves_out_is_unknown_unless_it_was_kept():
    rules = widget_rules("{name: n, each: {type: Sum, sum: {valueFrom: [spec, data, seats]}}}", kind=TENANT)
    tenant = capsule.tenant("oil", {})
    tenant["spec"]["data"] = {"seats": 3}
    state = State(rules.systems)
    state.fold(read(Rules(), tenant))
    assert "n for Tenant is unknown: the log lacks spec.data.seats" in late_metrics(state)[0]
    kept = read(widget_rules(kind=TENANT, keep="[[spec, data]]"), tenant)
    assert fold(*kept, rules=rules)["n"] == 3
