"""Gauge, StateSet and Info give what kube-state-metrics gives."""

import random
from pathlib import Path

import pytest
import yaml

from streams.api.labels import label_pairs
from streams.config.checking import check_config
from tests.support.configs import rules_of, widget, widget_rules
from tests.support.folding import added, deleted, exposition, fold, modified, to_records
from tests.support.process import ROOT

CONFORMANCE = Path(__file__).parent / "conformance"
SAMPLES = ROOT.parent / "shared" / "samples" / "custom-resource-state"
KIND = 'customresource_group="example.com",customresource_kind="Widget",customresource_version="v1"'
SIZE = "{name: size, each: {type: Gauge, gauge: {path: [spec, size]}}}"


def samples(text):
    lines = [line.rpartition(" ") for line in text.split("\n") if line and not line.startswith(("#", "kubefold_"))]
    heads = [(*head.partition("{")[::2], value) for head, _, value in lines]
    return sorted((name, sorted(label_pairs(labels).items()), repr(float(value))) for name, labels, value in heads)


def conformance():
    return rules_of((CONFORMANCE / "config.yaml").read_text()), yaml.safe_load(
        (CONFORMANCE / "objects.yaml").read_text()
    )


def test_every_path_label_and_conversion_is_as_in_kube_state_metrics():
    rules, objects = conformance()
    ours, theirs = exposition(*map(added, objects), rules=rules), (CONFORMANCE / "expected.prom").read_text()
    assert samples(ours) == samples(theirs)
    assert {line for line in ours.split("\n") if line.startswith("#") and "kubefold_" not in line} <= set(
        theirs.split("\n")
    )


def test_series_go_with_their_objects():
    rules, objects = conformance()
    assert samples(exposition(*map(added, objects), *map(deleted, objects), rules=rules)) == []


def test_objects_that_give_one_series_do_not_break_the_scrape():
    small, large = widget("a", spec={"size": 1}), widget("b", spec={"size": 2})
    rules = widget_rules(SIZE)
    assert fold(added(small), added(large), rules=rules) == {f"size{{{KIND}}}": 2}
    assert fold(added(small), added(large), deleted(large), rules=rules) == {f"size{{{KIND}}}": 1}


def test_a_value_that_is_no_number_drops_the_series_and_is_counted():
    events = added(widget(spec={"size": 1})), modified(widget(spec={"size": "large"}))
    assert fold(*events, rules=widget_rules(SIZE)) == {
        'kubefold_invalid_objects_total{kind="Widget",system="custom"}': 1
    }


def test_copied_keys_become_names_that_prometheus_accepts():
    rules = widget_rules("{name: tags, each: {type: Info, info: {labelsFromPath: {'*': [spec]}}}}")
    tags = {"3d": "a", "__name__": "b", "": "c", "é": "c"}
    assert fold(added(widget(spec=tags)), rules=rules) == {f'tags{{_3d="a",_="c",___name__="b",{KIND}}}': 1}


def test_no_shape_of_object_breaks_a_fold():
    rules, (oven, *_) = conformance()
    chance = random.Random(7)
    oddities = [None, True, -1, 1e300, 2**63, "", "NaN", "9e999", 'a"\n', [], {}, [[None]], {"unit": {"id": []}}]

    def mangled(value):
        if chance.random() < 0.1:
            return chance.choice(oddities)
        if isinstance(value, dict):
            return {key: mangled(item) for key, item in value.items()}
        return list(map(mangled, value)) if isinstance(value, list) else value

    versions = [oven | {"spec": mangled(oven["spec"]), "status": mangled(oven["status"])} for _ in range(60)]
    after_all = exposition(*map(modified, versions), modified(oven), rules=rules)
    assert samples(after_all) == samples(exposition(added(oven), rules=rules))


@pytest.mark.skipif(not SAMPLES.is_dir(), reason="other projects' files are not in ../shared/samples")
def test_other_projects_files_load_with_no_finding():
    config, findings = check_config({path.name: path.read_bytes() for path in SAMPLES.glob("*.yaml")})
    assert findings == []
    assert {"gotk_resource_info", "kube_verticalpodautoscaler_labels"} <= set(config.helps)


NAMED = 'labelsFromPath: {name: [spec, alias], namespace: [spec, home], "*": [metadata, labels]}'


@pytest.mark.parametrize("cluster", ["", "east"])
@pytest.mark.parametrize("own_label", ["a", "cluster", "name", "name_2", "namespace", "z"])
@pytest.mark.parametrize("seed", range(3))
def test_series_are_the_same_wherever_an_elements_label_sorts_among_the_objects(seed, own_label, cluster):
    """The object's labels may be missing, or equal in several objects, or be replaced by the element's."""
    chance, expected, events = random.Random(seed), {}, []
    each = f"{{type: Gauge, gauge: {{path: [parts], valueFrom: [size], labelsFromPath: {{{own_label}: [tag]}}}}}}"
    rules = widget_rules(f"{{name: size, {NAMED}, each: {each}}}")
    for number in range(20):
        spec = {key: chance.choice(["x", 'y"\n{0}=~']) for key in ("alias", "home") if chance.random() < 0.7}
        parts = [
            {"size": chance.randrange(100), **chance.choice([{}, {"tag": "x"}, {"tag": "{z}=~\n"}])} for _ in range(2)
        ]
        copied = dict.fromkeys(chance.sample(["A", "a", "name_2", "z", "zz"], chance.randrange(3)), "x")
        events.append(added(widget(f"w{number}", labels=copied, spec=spec, parts=parts)))
        for part in parts:
            named = [("name", spec.get("alias")), ("namespace", spec.get("home")), (own_label, part.get("tag"))]
            labels = label_pairs(KIND) | copied | {name: value for name, value in named if value}
            if cluster:
                labels |= {"exported_cluster": labels["cluster"]} if "cluster" in labels else {}
                labels["cluster"] = cluster
            key = tuple(sorted(labels.items()))
            expected[key] = max(expected.get(key, 0), part["size"])

    served = samples(exposition(*to_records(events, rules, cluster), rules=rules))

    assert served == sorted(("size", list(labels), repr(float(size))) for labels, size in expected.items())


def test_labels_that_give_way_to_the_clusters_keep_their_series_apart():
    rules = widget_rules(
        SIZE.replace("each:", "labelsFromPath: {cluster: [spec, c], exported_cluster: [spec, e]}, each:")
    )
    specs = {"a": {"c": "x"}, "b": {"e": "x"}, "c": {"c": "x", "e": "x"}, "d": {"c": "x", "e": "y"}}
    events = [added(widget(name, spec={"size": size, **spec})) for size, (name, spec) in enumerate(specs.items())]

    assert fold(*to_records([*events, deleted(widget("d"))], rules, "east"), rules=rules) == {
        f'size{{cluster="east",{KIND},exported_cluster="x"}}': 0,
        f'size{{cluster="east",{KIND},exported_exported_cluster="x"}}': 1,
        f'size{{cluster="east",{KIND},exported_cluster="x",exported_exported_cluster="x"}}': 2,
    }
