"""The manual's examples run, and its links lead somewhere. Pages about one feature are tested with that feature."""

import re
import shlex

import pytest

from tests.support import kueue
from tests.support.cluster import ControlPlane
from tests.support.pipeline import WorkerProcess
from tests.support.process import ROOT, eventually

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def commands(page):
    lines = re.findall(r"(?m)^kubefold (.*(?:--broker kafka:9092|--store past).*)$", (ROOT / page).read_text())
    return [shlex.split(line, comments=True) for line in lines]


def test_the_operating_commands_run(kubefold, kafka, prefix, tmp_path):
    environment = {"KUBEFOLD_TOPIC_PREFIX": prefix}

    def here(arguments):
        replacements = {"kafka:9092": kafka.address, "restored": f"{prefix}-restored", "1h": "now"}
        return [replacements.get(argument, argument) for argument in arguments]

    watch, worker, *others = commands("docs/operating.md")
    assert commands("README.md")[:2] == [watch, worker]
    with ControlPlane(tmp_path / "cluster") as cluster:
        cluster.install_crd(kueue.GROUP, "Workload", "workloads", ["v1beta2"])
        kubefold.start(*here(watch), env=environment | {"KUBECONFIG": cluster.kubeconfig})
        served = WorkerProcess(kubefold, *here(worker), "--topic-prefix", prefix)
        kueue.create(cluster, kueue.admit(kueue.workload("job"), "gpu"))
        eventually(lambda: served.series("kueue_admitted_active_workloads"))

        for arguments in (*commands("README.md")[2:], *commands("docs/guarantees.md"), *others):
            result = kubefold.run(*here(arguments), env=environment, cwd=tmp_path)
            assert result.returncode == 0, f"{arguments}: {result.stderr}"
    assert "kueue_admitted_active_workloads" in kubefold.run("replay", tmp_path / "backup.jsonl.gz").stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", linked.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings], anchor
