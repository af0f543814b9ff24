"""Programs that are installed once, on first use, into the user's cache."""

import asyncio
import fcntl
import re
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

import platformdirs

from streams.errors import UserError


def cache_dir() -> Path:
    return platformdirs.user_cache_path("kubefold")


def install_once(name: str, build: Callable[[Path], None]) -> Path:
    """Return the cache directory `name`, calling `build` to fill it unless an earlier call finished.

    It is built in place, because conda packages embed their path. A marker written last tells a finished
    directory from an interrupted one, and a lock makes a concurrent first run wait for this one.
    """
    directory = cache_dir() / name
    marker = directory / ".installed"
    if marker.exists():
        return directory
    print(f"Installing {name} into {directory.parent} (first use only)", file=sys.stderr)
    try:
        directory.parent.mkdir(parents=True, exist_ok=True)
        with (directory.parent / f"{name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not marker.exists():
                shutil.rmtree(directory, ignore_errors=True)
                directory.mkdir(exist_ok=True)
                build(directory)
                marker.touch()
    except OSError as error:
        raise UserError(
            f"cannot install {name} into {directory.parent}: {error.strerror or error}; "
            "make room there, or set XDG_CACHE_HOME to a writable directory"
        ) from error
    return directory


def conda_prefix(*specs: str) -> Path:
    """Return a prefix that holds these conda-forge packages, such as `openjdk=25`, and what they need."""
    name = "-".join(re.sub(r"[^\w.]+", "-", spec) for spec in specs)
    return install_once(name, lambda prefix: asyncio.run(_install_packages(specs, prefix)))


async def _install_packages(specs: tuple[str, ...], prefix: Path) -> None:
    try:
        import rattler
    except ImportError:
        raise UserError(
            "the private Kafka broker needs the extra `local`: run pip install '.[local]' "
            "in kubefold's checkout, or name a broker of your own with --broker"
        ) from None
    try:
        records = await rattler.solve(["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect())
        await rattler.install(records, prefix, show_progress=True)
    except Exception as error:  # rattler's exceptions have no common base class
        cause = " ".join(str(error).split())
        raise UserError(
            f"cannot install {' and '.join(specs)} from conda-forge: {cause}; "
            "check the network (HTTPS_PROXY and SSL_CERT_FILE are honoured) and try again"
        ) from error
