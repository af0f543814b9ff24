import re
import shlex
import subprocess
import sys

from tests.support.process import ROOT

PAGE = (ROOT / "docs/store.md").read_text()


def test_the_examples_print_what_the_manual_shows(kubefold, tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    examples = re.findall(r"(?m)^\$ kubefold (.*)\n((?:[^$`].*\n)*)", PAGE)
    assert len(examples) == 3
    for command, output in examples:
        result = kubefold.run(*shlex.split(command), cwd=tmp_path)
        assert (result.returncode, result.stdout) == (0, output), result.stderr

    (program,) = re.findall(r"(?s)```python\n(.*?)```", PAGE)
    printed = subprocess.check_output([sys.executable, "-I", "-c", program], cwd=tmp_path, text=True)
    assert program.endswith(f"# {printed}")
