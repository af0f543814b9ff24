"""The wheel, built from only what the image is built from, and installed away from the checkout."""

import json
import shutil
import subprocess
import sys
import sysconfig
import venv
from types import SimpleNamespace

import pytest

from tests.support import katib
from tests.support.process import ROOT, Process, eventually, free_port, scrape


def files_in(folder):
    found = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {path for path in found if "__pycache__" not in path.parts}


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    directory = tmp_path_factory.mktemp("package")
    context, home = directory / "context", directory / "venv"
    context.mkdir()
    for line in (ROOT / ".dockerignore").read_text().splitlines():
        if line.startswith("!"):
            source = ROOT / line[1:]
            (shutil.copytree if source.is_dir() else shutil.copy)(source, context / source.name)
    venv.create(home, symlinks=True)
    pip = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
    subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", directory, context], check=True)
    subprocess.run([*pip, "--python", home, "install", "--no-deps", "--no-index", *directory.glob("*.whl")], check=True)
    # The dependencies are borrowed. The .pth files among them, which lead to the checkout, are not read this way.
    (packages,) = home.glob("lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    return SimpleNamespace(kubefold=home / "bin/kubefold", packages=packages, source=context)


def test_the_wheel_holds_every_file_of_the_package(installed):
    assert files_in(installed.packages / "streams") == files_in(installed.source / "streams")


def test_the_installed_command_publishes_and_serves(installed, kafka, prefix, tmp_path):
    env = {"KUBEFOLD_BROKER": kafka.address, "KUBEFOLD_TOPIC_PREFIX": prefix}
    subprocess.run(
        [installed.kubefold, "publish", "-"], input=json.dumps(katib.experiment()).encode(), env=env, check=True
    )
    address = f"127.0.0.1:{free_port()}"
    worker = Process([installed.kubefold, "worker", "--listen", address], tmp_path / "worker.log", env)
    try:
        eventually(lambda: 'katib_experiments_current{namespace="ml"' in scrape(f"http://{address}/metrics"))
    finally:
        worker.kill()
