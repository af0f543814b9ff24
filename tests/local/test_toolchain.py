import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from streams.errors import UserError
from streams.local.toolchain import conda_prefix, install_once


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))


def test_concurrent_first_runs_build_once_and_both_see_it_finished():
    builds = []

    def build(directory):
        builds.append(directory)
        time.sleep(0.2)
        (directory / "program").write_text("whole")

    with ThreadPoolExecutor() as pool:
        seen = list(pool.map(lambda _: (install_once("tool", build) / "program").read_text(), range(2)))
    assert seen == ["whole", "whole"]
    assert len(builds) == 1


def test_an_interrupted_install_starts_again_from_nothing():
    def interrupted(directory):
        (directory / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        install_once("tool", interrupted)
    directory = install_once("tool", lambda directory: (directory / "whole").touch())
    assert [path.name for path in directory.glob("[!.]*")] == ["whole"]


def test_without_the_extra_the_error_names_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "rattler", None)
    with pytest.raises(UserError, match="needs the extra `local`"):
        conda_prefix("openjdk=25")
