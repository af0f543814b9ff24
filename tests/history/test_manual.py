import re
import shlex

import pytest

from tests.support.process import ROOT

PAGES = "".join((ROOT / "docs" / name).read_text() for name in ("history.md", "tables.md"))
EXAMPLES = re.findall(r"(?m)^\$ kubefold (.*)\n((?:[^$`].*\n)+)", PAGES)


@pytest.mark.parametrize(("command", "output"), EXAMPLES, ids=[command.split()[0] for command, _ in EXAMPLES])
def test_the_manuals_examples_print_what_it_shows(kubefold, command, output):
    command, _, last = command.partition(" | tail -n ")
    result = kubefold.run(*shlex.split(command), cwd=ROOT)
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.splitlines()[-int(last or 0) :] == output.splitlines()


def test_the_manual_shows_the_price_list_that_it_uses():
    assert (ROOT / "examples" / "prices.yaml").read_text() in PAGES
