import re
import subprocess
from pathlib import Path

import yaml

from tests.support.deployment import CHART
from tests.support.process import ROOT

CASES = Path(__file__).with_name("alerts.test.yaml")
RULES = CHART / "rules/alerts.yaml"
ALERTS = {rule["alert"] for group in yaml.safe_load(RULES.read_text())["groups"] for rule in group["rules"]}


def test_promtool_passes_the_cases(promtool):
    for command in ["check", "rules", RULES], ["test", "rules", CASES]:
        done = subprocess.run([promtool, *command], capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stdout + done.stderr


def test_each_alert_has_a_case_where_it_fires_and_one_where_it_does_not():
    covered = {
        (name, bool(check["exp_samples"]))
        for case in yaml.safe_load(CASES.read_text())["tests"]
        for check in case["promql_expr_test"]
        for name in re.findall(r'alertname="(\w+)"', check["expr"])
    }
    assert covered == {(name, fires) for name in ALERTS for fires in (True, False)}


def test_the_manual_lists_each_alert():
    assert set(re.findall(r"`(Kubefold\w+)`", (ROOT / "docs/deploying.md").read_text())) == ALERTS
