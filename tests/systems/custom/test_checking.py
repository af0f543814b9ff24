"""Reading configuration files."""

import pickle
import subprocess
import sys

import jsonschema
import orjson
import pytest
import yaml

from streams.config.checking import check_config
from streams.config.schema import config_schema
from streams.errors import UserError
from streams.systems import custom
from tests.support.configs import EXAMPLE_CONFIGS, config_text, rules_of
from tests.support.process import ROOT

COUNT = "{name: n, each: {type: Count}}"
SIZE = "{name: size, each: {type: Gauge, gauge: {path: [spec, size]}}}"
TARGET = "sampling:\n- name: s\n  url: http://127.0.0.1:1/metrics\n  families: [up]\n"
STAMPS = "start: {timestamp: [a]}, end: {timestamp: [b]}"


def findings(text):
    return [str(each) for each in check_config({"f": text.encode() if isinstance(text, str) else text})[1]]


def of_type(name, settings):
    return f"{{name: m, each: {{type: {name}, {name}: {{{settings}}}}}}}"


def bomb(levels):
    return "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1},' * 10}]\n" for n in range(1, levels))


MISTAKES = [
    (config_text(SIZE.replace("path", "paht")), "7: warning: unknown key 'paht' in 'gauge': did you mean 'path'?"),
    (config_text(of_type("sum", "path: [a], valuefrom: [b]")), "7: error: unknown key 'valuefrom' in 'sum': did you"),
    (config_text(COUNT, "{name: m, each: {type: Guage}}"), "8: error: 'type' cannot be 'Guage': did you mean 'Gauge'?"),
    (config_text("{name: m, each: {type: StateSet}}"), "7: error: type StateSet needs its settings under the key"),
    (config_text("{name: m}"), "7: error: an item of 'metrics' needs 'each'"),
    (config_text(of_type("gauge", "path: spec.size")), "7: error: 'path' must be a list, not a single value"),
    (config_text(of_type("gauge", "path: [a, [b=c]]")), "7: error: an item of 'path' must be a single value, not a"),
    (config_text(of_type("gauge", "path: ['[Ready]']")), "7: error: an item of 'path' cannot be '[Ready]': expected a"),
    (config_text(of_type("gauge", "nilIsZero: maybe")), "7: error: 'nilIsZero' must be true or false"),
    (config_text(of_type("stateSet", "list: [a]")), "7: error: a stateSet needs 'labelName'"),
    (config_text(of_type("transitions", "")), "7: error: say what to count"),
    (config_text(of_type("transitions", "to: [a]")), "7: error: 'to' needs 'valueFrom'"),
    (config_text(of_type("duration", "start: {timestamp: [a]}, end: {}")), "7: error: 'end' needs"),
    (config_text(of_type("duration", f"{STAMPS}, buckets: [2, 1]")), "7: error: 'buckets' must be"),
    (config_text(of_type("duration", f"{STAMPS}, labelsFromPath: {{le: [a]}}")), "7: error: a histogram has its own"),
    (config_text(of_type("count", "path: [spec, containers, 0, env, 0]")), "7: warning: spec.containers.*.env may"),
    (config_text(COUNT.replace("n,", "my-metric,")), "7: error: 'my-metric' is no metric name"),
    (config_text(COUNT.replace("n,", "kubefold_source_watched,")), "7: error: kubefold_source_watched is already a b"),
    (config_text(SIZE, COUNT.replace("n,", "size,")), "8: error: size is already a metric with another type or other"),
    (config_text(of_type("duration", STAMPS), COUNT.replace("n,", "m_count,")), "8: error: m_count is already"),
    (config_text(COUNT, kind="{group: a.io, version: '*', kind: A}"), "7: error: n would count each object once for"),
    (config_text(kind="{version: v1, kind: Secret}"), "3: error: Secrets are never watched"),
    (config_text(kind="{version: v1, kind: '*'}"), "3: error: name a kind or a group"),
    (config_text(kind="{version: batch/v1, kind: Job}"), "3: error: no part has a '/'"),
    (config_text(kind="{group: '*', kind: A}"), "3: warning: the group cannot be '*'"),
    (
        TARGET + "  intervall: 1s\n",
        "5: error: unknown key 'intervall' in an item of 'sampling': did you mean 'interval'",
    ),
    (TARGET + "  interval: 2d\n", "2: error: interval '2d' must be a duration"),
    (TARGET + "  name: t\n", "5: error: 'name' is already set on line 2"),
    (f"{TARGET}---\n{TARGET.replace(':1/', ':2/')}", "7: error: another target is named 's' (f:2)"),
    ("kind: ConfigMap\n", "1: error: no configuration is found"),
    ("- a\n", "1: error: no configuration is found"),
    ("kind: Deployment\nspec: {replicas: 1}\n", "1: error: no configuration is found"),
    ("kind: CustomResourceStateMetrics\n", "1: error: the file has neither 'spec' nor 'sampling'"),
    ("spec:\n  a: b: c\n", "2: error: not valid YAML"),
    (b"spec:\n  a: \xff\n", "2: error: not UTF-8 text"),
    (bomb(20), "7: error: aliases expand the file"),
    ("spec: &a {<<: *a}", "1: error: the alias *a has no complete anchor"),
    ("[" * 100_000, "1: error: nested deeper"),
    ("- " * 100_000, "1: error: nested deeper"),
    ("#" * (3 << 20), "1: error: the file is over the limit of 2 MiB"),
]


@pytest.mark.parametrize(("text", "expected"), MISTAKES, ids=[expected for _, expected in MISTAKES])
def test_a_mistake_is_named_with_its_line(text, expected):
    (found,) = findings(text)
    assert found.startswith(f"f:{expected}")


def test_start_up_names_every_error_and_goes_on_after_a_warning(caplog):
    with pytest.raises(UserError, match=r"0\.yaml:7: error: .*; 0\.yaml:8: error: "):
        rules_of(config_text("{name: a}", "{name: b, each: {type: Nope}}"))
    assert rules_of(config_text(SIZE.replace("each", "hlep: x, each"))).config.helps == {"size": ""}
    assert "did you mean 'help'?" in caplog.text


def test_the_digest_covers_only_what_changes_the_fold():
    text = config_text(COUNT, SIZE)
    digest = rules_of(text).config.digest
    same = [
        ["\ufeff# A comment\n" + text.replace("\n", "\r\n") + "---\n"],
        [config_text(SIZE, "{each: {count: {}, type: COUNT}, name: n, errorLogV: 3}", keep="[[spec]]")],
        [config_text(SIZE), TARGET, "", config_text(COUNT), text],
    ]
    assert {rules_of(*texts).config.digest for texts in same} == {digest}
    different = [text.replace("size]", "area]"), text.replace("v1", "v2"), text.replace("n,", "n, help: h,")]
    assert len({digest, *(rules_of(each).config.digest for each in different)}) == 4


def test_a_file_may_hold_only_sampling_targets():
    config = rules_of(TARGET + "  interval: 30\n", TARGET.replace("name: s", "name: t") + "  interval: 1m\n").config
    assert [(target.name, target.seconds) for target in config.targets] == [("s", 30), ("t", 60)]
    assert config.digest == custom.NO_CONFIG.digest


def test_wildcards_find_a_kind_for_each_version():
    config = rules_of(config_text(SIZE), config_text(SIZE, kind="{group: a.io, version: '*', kind: '*'}")).config
    system = custom.system(pickle.loads(pickle.dumps(config)))
    assert ([kind.id for kind in system.kinds], system.wildcard_groups) == (["example.com/v1/Widget"], ["a.io"])
    assert system.kind("a.io/v2/Policy") is system.match("a.io", "v2", "Policy") is not system.kind("a.io/v1/Policy")
    assert system.kind("a.io/v2/Policy").plural == "policies"
    assert [system.match("example.com", "v2", "Widget"), system.match("", "v1", "Secret")] == [None, None]


def test_yaml_is_not_imported_without_a_file():
    code = "import sys, streams.rules as r, streams.config.loading as c;"
    code += "r.Rules(config=c.load_config({})).systems; sys.exit('yaml' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT).returncode == 0


def test_the_schema_takes_good_files_and_marks_typos():
    validator = jsonschema.Draft202012Validator(orjson.loads(config_schema()))
    paths = [*EXAMPLE_CONFIGS, ROOT / "tests/systems/custom/conformance/config.yaml"]
    for text in [TARGET, *(path.read_text() for path in paths)]:
        validator.validate(yaml.safe_load(text))
    for text in (TARGET + "  intervall: 1s\n", config_text(SIZE.replace("Gauge", "Guage")), config_text("{name: a}")):
        assert not validator.is_valid(yaml.safe_load(text))
