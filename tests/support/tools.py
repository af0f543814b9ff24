"""Paths of the programs that tests run, each installed into the user's cache on first use.

subprocess.run([tool("helm"), "lint", chart])   # any name in CONDA_PACKAGES
promtool(), chromium()                          # also fixtures of the same names
"""

import os
import shlex
import shutil
import subprocess
import tomllib
from hashlib import sha256
from pathlib import Path

from streams.local.toolchain import conda_prefix, install_once
from tests.support.process import ROOT

NEWEST_PYTHON = "3.14"
CONDA_PACKAGES = {
    "etcd": "etcd=3.4.16",
    "etcdctl": "etcd=3.4.16",
    "kube-apiserver": "kubernetes-server=1.34.3",
    "kube-scheduler": "kubernetes-server=1.34.3",
    "kubectl": "kubernetes-client=1.34.3",
    "prometheus": "prometheus=2.34.0",
    "weed": "seaweedfs=4.18",
    "helm": "kubernetes-helm=4.2.0",
    "docker-compose": "docker-compose=5.5.1",
}


def tool(name):
    return conda_prefix(CONDA_PACKAGES[name]) / "bin" / name


def newest_python():
    """The newest Python that is supported, with kubefold's dependencies at their pinned versions."""
    wanted = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    constraints = ROOT / "constraints.txt"
    digest = sha256(str(wanted).encode() + constraints.read_bytes()).hexdigest()[:12]

    def build(home):
        subprocess.run([conda_prefix(f"python={NEWEST_PYTHON}") / "bin/python", "-m", "venv", home], check=True)
        install = [home / "bin/pip", "install", "--quiet", "--no-compile", "--constraint", constraints, *wanted]
        subprocess.run(install, check=True)

    return install_once(f"venv-{NEWEST_PYTHON}-{digest}", build) / "bin/python"


def libfaketime():
    """A library to preload, which gives a process a wrong clock. Under it, Python's `time.sleep` fails."""
    return _from_debian("libfaketime", _unpack_libfaketime)


def promtool():
    """conda-forge's Prometheus comes without it."""
    return _on_path("promtool") or _from_debian("promtool", _unpack_promtool)


def chromium():
    found = _on_path("chromium", "chromium-browser", "google-chrome")
    return found or _from_debian("chromium", _unpack_chromium)


def _on_path(*names):
    return next((Path(path) for name in names if (path := shutil.which(name))), None)


def _from_debian(name, unpack):
    try:
        return install_once(f"debian-{name}", unpack) / name
    except subprocess.CalledProcessError as error:
        raise RuntimeError(
            f"The tests need {name}. Put it on PATH, since apt could not fetch it: {error.stderr}"
        ) from None


def _unpack_promtool(root):
    apt = _PrivateApt(root)
    # It has had a package of its own since Debian 13.
    apt.run("apt-get download promtool || apt-get download prometheus")
    apt.unpack()
    (root / "promtool").symlink_to("usr/bin/promtool")


def _unpack_libfaketime(root):
    apt = _PrivateApt(root)
    apt.run("apt-get download libfaketime")
    apt.unpack()
    (root / "libfaketime").symlink_to(next(root.glob("usr/lib/*/faketime/libfaketimeMT.so.1")))


def _unpack_chromium(root):
    apt = _PrivateApt(root)
    apt.run("apt-get install --download-only --reinstall --yes --no-install-recommends chromium chromium-common")
    apt.unpack()
    libraries = os.pathsep.join(map(str, [*root.glob("**/lib/*-linux-gnu"), *root.glob("**/pulseaudio")]))
    browser = shlex.quote(str(root / "usr/lib/chromium/chromium"))
    launcher = root / "chromium"
    launcher.write_text(f'#!/bin/sh\nLD_LIBRARY_PATH={shlex.quote(libraries)} exec {browser} "$@"\n')
    launcher.chmod(0o755)
    subprocess.run([launcher, "--version"], check=True, capture_output=True, text=True)


class _PrivateApt:
    """apt with the system's sources but lists and downloads of its own, so it needs no root."""

    def __init__(self, root):
        self.work = root / "apt"
        for directory in "lists/partial", "archives/partial":
            (self.work / directory).mkdir(parents=True)
        (self.work / "apt.conf").write_text(
            f'Dir::State::Lists "{self.work}/lists"; Dir::Cache "{self.work}"; Debug::NoLocking "true";\n'
            "#clear APT::Update::Post-Invoke;\n#clear APT::Update::Post-Invoke-Success;\n"
        )
        self.run("apt-get update")

    def run(self, script):
        script = script.replace("apt-get", "apt-get -c ../apt.conf")
        subprocess.run(script, shell=True, cwd=self.work / "archives", check=True, capture_output=True, text=True)

    def unpack(self):
        self.run('for package in *.deb; do dpkg -x "$package" ../.. || exit; done')
        shutil.rmtree(self.work)
