"""Which changes of code and configuration make a system fold the log again."""

import pytest

from streams.code_digest import code_digest
from streams.rules import Rules
from tests.support.configs import config_text, rules_of, widget_rules

FOLD = '''"""A system."""
from streams.api import limits

TOTAL = Counter("total", "Things that happened.")


def count(thing):
    """Once each."""
    return thing.size > limits.SMALL  # A reason.
'''


def digest_of(root, fold=FOLD, limits="SMALL = 1", unused="", help="Things that happened."):
    for path, text in {"systems/fold.py": fold, "api/limits.py": limits, "api/unused.py": unused}.items():
        (root / "streams" / path).parent.mkdir(parents=True, exist_ok=True)
        (root / "streams" / path).write_text(text)
    return code_digest(["streams.systems.fold"], frozenset([help]), root)


@pytest.mark.parametrize(
    ("change", "refolds"),
    [
        ({"fold": FOLD.replace("A reason.", "Another.").replace("\n\n", "\n# More.\n")}, False),
        ({"fold": FOLD.replace('    """Once each."""\n', "").replace("A system.", "Other words.")}, False),
        ({"fold": FOLD.replace("that happened", "seen"), "help": "Things seen."}, False),
        ({"unused": "OTHER = 2"}, False),
        ({"fold": FOLD.replace(">", ">=")}, True),
        ({"fold": FOLD.replace('"total"', '"sum"')}, True),
        ({"limits": "SMALL = 1.0"}, True),
    ],
)
def test_only_a_change_of_what_the_code_does_refolds(tmp_path, change, refolds):
    assert (digest_of(tmp_path / "before") != digest_of(tmp_path / "after", **change)) == refolds


def refolded(before, after):
    return {name for name, digest in after.digests.items() if digest != before.digests[name]}


def test_a_setting_refolds_the_system_that_it_is_for():
    assert refolded(Rules(), Rules(local_queues=True)) == {"kueue"}
    assert refolded(Rules(), Rules(kueue_labels=("team",))) == {"kueue"}
    assert refolded(Rules(), widget_rules("{name: n, each: {type: Count}}")) == {"custom"}


def test_a_configured_metric_on_a_built_in_kind_refolds_that_kinds_system_and_no_other_built_in_one():
    def rules(on_workloads, on_widgets):
        workloads = "{group: kueue.x-k8s.io, version: v1beta2, kind: Workload}"
        metric = "{{name: {}, each: {{type: Count}}}}".format
        return rules_of(config_text(metric(on_workloads), kind=workloads), config_text(metric(on_widgets)))

    assert refolded(Rules(), rules("a", "b")) == {"kueue", "custom"}
    assert refolded(rules("a", "b"), rules("c", "b")) == {"kueue", "custom"}
    assert refolded(rules("a", "b"), rules("a", "c")) == {"custom"}


def test_a_new_help_text_gives_new_totals_and_refolds_nothing():
    before, after = (widget_rules(f"{{name: n, help: {text}, each: {{type: Count}}}}") for text in ("Old.", "New."))
    assert refolded(before, after) == set()
    assert after.digest != before.digest
    assert after.folds_like(before.digest)
    assert not after.folds_like(Rules().digest)
