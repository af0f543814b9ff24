"""Bad input ends in a message, never in a traceback."""

import json
import subprocess
import sys

import pytest

from tests.support.pods import pod
from tests.support.process import ROOT

EXAMPLE = ROOT / "examples/workloads.json"
HUGE, DEEP, LATIN = "a{99999999999999999999}", "(" * 2000 + ")" * 2000, "caf\udce9"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["replay", EXAMPLE, "--metric-allowlist", HUGE], "not a regular expression"),
        (["replay", EXAMPLE, "--metric-denylist", DEEP], "not a regular expression"),
        (["explain", f'up{{a=~"{HUGE}"}}', EXAMPLE], "regular expression"),
        (["diff", "-", EXAMPLE, "--ignore", HUGE], "regular expression"),
        (["backfill", EXAMPLE, "--label", f"job={LATIN}"], "'--label': the text is not UTF-8"),
        (["history", f"workload/{LATIN}", EXAMPLE], "the text is not UTF-8"),
    ],
    ids=["repeat", "nesting", "selector", "diff", "label", "argument"],
)
def test_a_bad_argument_is_named(kubefold, arguments, cause):
    done = kubefold.run(*arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr


def test_a_list_too_large_for_the_memory_limit_is_refused_in_one_line():
    item = json.dumps(pod("a") | {"status": {"message": "x" * 100_000}})
    text = f'{{"kind": "List", "apiVersion": "v1", "items": [{",".join([item] * 1500)}]}}'
    command = ["sh", "-c", 'ulimit -v 200000 && exec "$0" -m streams replay -', sys.executable]
    done = subprocess.run(command, input=text, capture_output=True, text=True, cwd=ROOT, timeout=120)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1), done.stderr
    assert "out of memory" in done.stderr
