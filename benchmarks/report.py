"""Results as Markdown."""

import os
import platform
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import psutil
from tabulate import tabulate


class Result(NamedTuple):
    what: str
    ours: float | None  # None: skipped, and `against` says why
    unit: str = ""
    against: str = ""
    theirs: float | None = None
    target: float | None = None  # the most that the ratio may be or, with nothing to compare with, our own figure

    @property
    def ratio(self):
        return self.ours / self.theirs if self.theirs else None

    @property
    def verdict(self):
        if self.ours is None:
            return "skipped"
        if min(self.ours, 1 if self.theirs is None else self.theirs) <= 0:
            return "lost in noise"
        if self.target is None:
            return ""
        return "met" if (self.ours if self.theirs is None else self.ratio) <= self.target else "MISSED"


def heading(seed):
    cpu_info = Path("/proc/cpuinfo").read_text().splitlines()
    model = next((line.partition(": ")[2] for line in cpu_info if line.startswith("model name")), platform.machine())
    libraries = ", ".join(f"{name} {version(name)}" for name in ("faust-streaming", "prometheus-client", "orjson"))
    return (
        f"Seed {seed}. {model}, {len(os.sched_getaffinity(0))} cores, {psutil.virtual_memory().total / 2**30:.0f} GiB, "
        f"load {os.getloadavg()[0]:.1f} at the start. Python {platform.python_version()}, {libraries}."
    )


def table(results):
    """Columns that no result fills are left out."""
    rows = [
        {
            "What": each.what,
            "kubefold": _figure(each.ours, each.unit),
            "Against": each.against,
            "Theirs": _figure(each.theirs, each.unit),
            "Ratio": _figure(each.ratio),
            "Target": each.target and f"≤ {_figure(each.target, each.unit if each.theirs is None else '')}",
            "Verdict": each.verdict,
        }
        for each in results
    ]
    filled = [{column: cell for column, cell in row.items() if any(other[column] for other in rows)} for row in rows]
    return tabulate(filled, headers="keys", tablefmt="github", disable_numparse=True)


def _figure(value, unit=""):
    if value is None:
        return ""
    return f"{value:,.0f} {unit}".strip() if abs(value) >= 100 else f"{value:.3g} {unit}".strip()
