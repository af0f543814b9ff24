"""The example plug-in, installed as a package, and the library that reads the log."""

import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace

import pytest

from kubefold import Counter, Gauge, RuleError, read_changes, stored
from streams import plugins
from streams.rules import Rules
from streams.sequence.records import Added
from streams.systems import katib
from tests.support import deployment
from tests.support.katib import experiment
from tests.support.logfiles import watch_file
from tests.support.pipeline import Pipeline
from tests.support.process import ROOT, eventually
from tests.support.streams import ScriptedWatcher

EXAMPLE = ROOT / "examples/plugin"


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    """A folder in which pip has installed the example."""
    folder = tmp_path_factory.mktemp("plugin")
    source = shutil.copytree(EXAMPLE, folder / "source")
    install = "install", "--quiet", "--disable-pip-version-check", "--target", folder / "packages", source
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    return folder / "packages"


def backup(phase):
    metadata = {"name": "nightly", "namespace": "velero", "uid": "1"}
    return {"apiVersion": "velero.io/v1", "kind": "Backup", "metadata": metadata, "status": {"phase": phase}}


def test_the_manual_shows_the_example_whose_own_test_passes(packages):
    module, test, _ = re.findall(r"(?s)```python\n(.*?)```", (ROOT / "docs/plugins.md").read_text())
    assert [module, test] == [(EXAMPLE / name).read_text() for name in ("kubefold_backups.py", "test_backups.py")]
    command = sys.executable, "-m", "pytest", "-p", "no:cacheprovider", EXAMPLE / "test_backups.py"
    done = subprocess.run(command, env=os.environ | {"PYTHONPATH": str(packages)}, cwd=ROOT, capture_output=True)
    assert b" 1 passed" in done.stdout, done.stdout.decode()


def test_an_installed_system_is_served_and_a_process_without_it_loses_nothing(
    packages, kubefold, kafka, prefix, tmp_path
):
    pipeline = Pipeline(kubefold, kafka.address, prefix)
    events = ("ADDED", backup("InProgress")), ("MODIFIED", backup("Failed")), ("ADDED", experiment())
    kubefold.env = {"PYTHONPATH": f"{ROOT}{os.pathsep}{packages}"}
    pipeline.run("publish", watch_file(tmp_path / "events.json", *events))
    worker = pipeline.worker()
    eventually(lambda: worker.series("kubefold_backup_failures_total") == {"kubefold_backup_failures_total": 1})
    assert worker.process.stop() == 0
    assert '"InProgress" -> "Failed"' in pipeline.run("history", "backup/nightly").stdout
    assert "resources: [backups]" in kubefold.run("config", "rbac").stdout
    assert "## Backups\n\nVelero's backups." in kubefold.run("metrics", "--format", "markdown").stdout

    kubefold.env = {}
    assert "kubefold_backup" not in pipeline.run("replay").stdout
    pipeline.run("trim", "--before", "now", "--archive", tmp_path / "archive.jsonl", status=2)
    exported = [json.loads(line) for line in pipeline.run("export").stdout.splitlines()]
    assert [each["type"] for each in exported if each["system"] == "backups"] == ["ADDED", "MODIFIED"]


def digests(folder):
    code = "import json, streams.rules as r; print(json.dumps(r.Rules().digests))"
    environment = os.environ | {"PYTHONPATH": str(folder), "PYTHONDONTWRITEBYTECODE": "1"}
    return json.loads(subprocess.check_output([sys.executable, "-c", code], env=environment, cwd=ROOT))


def test_only_a_change_of_its_code_refolds_a_plug_in_and_nothing_else(packages, tmp_path):
    first = digests(packages)
    assert first == Rules().digests | {"backups": first["backups"]}
    module = shutil.copytree(packages, tmp_path / "packages") / "kubefold_backups.py"
    module.write_text(module.read_text().replace("Backups that failed.", "Failures.") + "# A comment.\n")
    assert digests(module.parent) == first
    module.write_text(module.read_text().replace('== "Failed"', '== "PartiallyFailed"'))
    assert {name for name, digest in digests(module.parent).items() if digest != first[name]} == {"backups"}


def test_a_plug_in_that_cannot_be_loaded_is_named(packages, tmp_path, kubefold):
    folder = shutil.copytree(packages, tmp_path / "packages")
    (folder / "kubefold_backups.py").write_text("import no_such_module\n")
    done = kubefold.run("metrics", env={"PYTHONPATH": str(folder)})
    assert done.returncode == 2
    assert "cannot load the plug-in kubefold_backups:SYSTEM (ModuleNotFoundError" in done.stderr


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"name": "kueue"}, "'kueue' is taken"),
        ({"table": "My Table"}, "'My Table' is taken, or is not made of"),
        ({"metrics": [Counter("katib_trial_created_total", "")]}, "declared already"),
        ({"metrics": [Gauge("mine", "", ("app.name",))]}, "a label of mine"),
        ({"kinds": [replace(katib.TRIAL, fields=stored("spec"))]}, "Trial reads status.conditions.type, which is not"),
        ({"kinds": [replace(katib.TRIAL, group="", name="Secret")]}, "Secrets are never watched"),
    ],
)
def test_a_plug_in_that_would_spoil_something_is_refused(changes, message):
    plugin = replace(katib.SYSTEM, **{"name": "mine", "table": "my_table", "metrics": (), "kinds": ()} | changes)
    with pytest.raises(RuleError, match=message):
        _ = Rules(plugins=(plugin,)).systems


def test_the_names_of_the_built_in_systems_pass_the_same_checks():
    systems = [each for each in Rules(plugins=()).systems.values() if each.kinds]
    assert len(systems) >= 5
    for system in systems:
        others = [each for each in systems if each is not system]
        plugins.check(replace(system, kinds=()), others, [metric for each in others for metric in each.metrics])


def test_a_system_whose_code_cannot_be_found_is_refused():
    plugin = replace(katib.SYSTEM, name="mine", table="my_table", metrics=(), kinds=(), module="")
    with pytest.raises(ImportError, match=r"streams\.systems\.mine has no source file"):
        _ = Rules(plugins=(plugin,)).digest


def test_the_chart_grants_what_a_plug_in_watches():
    values = {"watcher": {"systems": ["backups"]}}
    assert "rbac.plugins" in deployment.helm("template", deployment.CHART, **values).stderr
    manifests = deployment.render(**values, rbac={"plugins": {"backups": ["backups.velero.io"]}})
    rules = [rule for each in manifests if each["kind"] == "ClusterRole" for rule in each["rules"]]
    assert {"apiGroups": ["velero.io"], "resources": ["backups"], "verbs": ["list", "watch"]} in rules


def test_the_library_follows_the_log_and_gives_no_change_twice(pipeline):
    one, two = ScriptedWatcher(), ScriptedWatcher()
    pipeline.write(*one.list(10, [experiment("old")]), *two.list(10, [experiment("old")]))
    changes = read_changes(broker=pipeline.connection.broker, topic_prefix=pipeline.layout.prefix, follow=True)
    first = next(changes)
    assert (first.type, first.name, first.counts) == ("LISTED", "ml/old", False)

    pipeline.write(*(each.event(Added, rv, experiment(f"e{rv}")) for rv in (11, 12) for each in (one, two)))
    later = next(changes), next(changes)
    changes.close()
    assert [(each.type, each.name, each.offset) for each in later] == [("ADDED", "ml/e11", 8), ("ADDED", "ml/e12", 10)]
    assert json.loads(bytes(later[0].object))["metadata"]["name"] == "e11"


def test_the_library_reads_files(tmp_path):
    path = watch_file(tmp_path / "events.json", ("ADDED", experiment()), ("DELETED", experiment()))
    assert [each.type for each in read_changes(path, str(path))] == ["ADDED", "DELETED"]
