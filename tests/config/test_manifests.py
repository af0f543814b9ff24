"""A configuration is found wherever people keep one."""

import json
from textwrap import indent

import pytest
import yaml

from streams.config.checking import check_config
from tests.support.configs import config_text, rules_of

TEXT = config_text("{name: size, each: {type: Gauge, gauge: {path: [spec, size]}}}")
CONFIG = yaml.safe_load(TEXT)
OLD_COPY = json.dumps({"kind": "ConfigMap", "data": {"a": TEXT.replace("size", "old")}})
CONFIG_MAP = {"kind": "ConfigMap", "metadata": {"annotations": {"last-applied": OLD_COPY}}, "data": {"a.yaml": TEXT}}
VALUES = {"kube-state-metrics": {"customResourceState": {"enabled": True, "config": CONFIG}, "resources": {}}}


def deployment(*args):
    return {"kind": "Deployment", "spec": {"template": {"spec": {"containers": [{"args": list(args)}]}}}}


PLACES = {
    "a ConfigMap": [CONFIG_MAP],
    "a ConfigMap with JSON and other keys": [{"kind": "ConfigMap", "data": {"a": json.dumps(CONFIG), "b": "{{ x"}}],
    "a list of ConfigMaps": [{"kind": "List", "items": [{"kind": "ConfigMap"}, CONFIG_MAP]}],
    "one of several manifests": [deployment(), CONFIG_MAP, {"kind": "Service", "spec": {}}],
    "Helm values": [VALUES],
    "our chart's values": [{"config": {"metrics.yaml": TEXT}}],
    "a HelmRelease": [{"kind": "HelmRelease", "spec": {"values": VALUES}}],
    "an Argo CD Application": [{"kind": "Application", "spec": {"source": {"helm": {"values": yaml.dump(VALUES)}}}}],
    "an argument": [deployment("--custom-resource-state-config", TEXT)],
    "an argument with =": [deployment(f"--custom-resource-state-config={TEXT}")],
}


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("write", [yaml.safe_dump_all, lambda documents: "\n---\n".join(map(json.dumps, documents))])
def test_it_gives_the_same_metrics_as_a_file_of_its_own(place, write, caplog):
    assert rules_of(write(PLACES[place])).config.definitions == rules_of(TEXT).config.definitions != ()
    assert not caplog.messages


def test_sampling_targets_are_found_too():
    text = "kind: ConfigMap\ndata:\n  a: |\n    sampling:\n    - {name: s, url: 'http://[::1]:1/', families: [up]}\n"
    assert [target.name for target in rules_of(text).config.targets] == ["s"]


@pytest.mark.parametrize(
    ("right", "wrong", "cause"), [("Gauge", "Guage", "'type' cannot be"), ("}}}", "}]}", "not valid")]
)
def test_a_mistake_inside_has_the_line_of_the_file(right, wrong, cause):
    text = "kind: ConfigMap\ndata:\n  a.yaml: |\n" + indent(TEXT.replace(right, wrong), "    ")
    (found,) = check_config({"f": text.encode()})[1]
    assert wrong in text.splitlines()[found.line - 1]
    assert found.message.startswith(cause)


def test_a_mounted_config_map_is_read_as_a_folder(kubefold, tmp_path):
    (tmp_path / "..data").mkdir()
    (tmp_path / "..data" / "a.yaml").write_text(TEXT)
    (tmp_path / "a.yaml").symlink_to("..data/a.yaml")
    assert kubefold.run("config", "check", tmp_path).stdout.startswith("ok: metrics 1,")
    assert "size" in kubefold.run("metrics", "--config", tmp_path).stdout.split()
