import gzip
import json
import re

import pytest
from click.testing import CliRunner

from streams.cli.main import kubefold as commands
from streams.errors import UserError
from tests.support.certs import Authority
from tests.support.process import ROOT
from tests.support.sampling import Endpoint

SAMPLES = ROOT.parent / "shared/samples/scrapes"

CATALOGUE = """
families:
  - {name: up, type: gauge, labels: [], required: true}
  - {name: jobs_total, type: counter, labels: [queue], optionalLabels: [zone]}
  - {name: wait, type: histogram, labels: [], buckets: {start: 1, factor: 2, count: 2}}
  - {name: old, successor: up}
"""
SCRAPE = """# TYPE up gauge
up 1
# TYPE jobs_total counter
jobs_total{queue="a",zone="z"} 5
# TYPE wait histogram
wait_bucket{le="1"} 1
wait_bucket{le="2"} 2
wait_bucket{le="+Inf"} 3
wait_sum 7.5
wait_count 3
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs a command in this process. Keywords are files to write first."""
    monkeypatch.chdir(tmp_path)

    def run(command, **files):
        for name, content in {"known": CATALOGUE, "a": SCRAPE, **files}.items():
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return CliRunner().invoke(commands, command.split(), catch_exceptions=False)

    return run


@pytest.mark.parametrize(
    ("old", "new", "finding"),
    [
        ("up 1\n", "", "a: error: up is required, and absent [missing]"),
        ("up gauge", "up counter", "a:1: error: up has type counter, expected gauge [type]"),
        ("zone=", "rack=", "a:4: error: jobs_total has the unexpected label rack [labels]"),
        ('queue="a",', "", "a:4: error: jobs_total lacks the label queue [labels]"),
        ('le="2"', 'le="3"', "a:5: error: wait has buckets [1, 3], expected [1, 2] [buckets]"),
        ('"2"} 2', '"2"} 0', 'a:6: error: wait falls from 1 to 0 at le="2" [histogram]'),
        ('wait_bucket{le="+Inf"} 3\n', "", "a:6: error: wait lacks the +Inf bucket [histogram]"),
        ("count 3", "count 4", "a:6: error: wait has _count 4, but 3 in the +Inf bucket [histogram]"),
        ("wait_sum 7.5\n", "", "a:6: error: wait lacks _sum [histogram]"),
        ("up 1\n", "up 1\nup{} 1\n", "a:3: error: up is there twice [duplicate]"),
        (
            'zone="z"} 5',
            'zone=""} 5\njobs_total{queue="a"} 1',
            "a:5: error: jobs_total repeats line 4: an empty label is no label [duplicate]",
        ),
        ("} 5", "} five", "a:4: error: expected a number and at most a timestamp, not 'five' [syntax]"),
    ],
)
def test_check_finds(run, old, new, finding):
    result = run("check a --catalogue known", a=SCRAPE.replace(old, new))
    assert (result.exit_code, result.stdout) == (1, f"{finding}\n")


def test_unknown_and_retired_families_fail_only_when_strict(run):
    scrape = SCRAPE + "old 1\nnovel 1\ngo_goroutines 3\n"
    lenient = run("check a --catalogue known", a=scrape)
    assert lenient.exit_code == 0
    assert lenient.stdout.splitlines() == [
        "a:11: warning: old is retired; its successor is up [retired]",
        "a:12: warning: novel is not in the catalogue [unknown]",
    ]
    strict = run("check a --catalogue known --strict --format json", a=scrape)
    assert strict.exit_code == 1
    assert [each["severity"] for each in json.loads(strict.stdout)["findings"]] == ["error", "error"]


def test_an_empty_scrape_does_not_pass(run):
    assert run("check a", a="").exit_code == 1


def test_kubernetes_list_of_stable_metrics_is_a_catalogue(run):
    listed = """
    - {name: total, subsystem: jobs, type: Counter, stabilityLevel: STABLE, labels: [queue, zone], help: x}
    - {name: up, type: Custom}
    - {name: wait, type: Histogram, buckets: [1e+00, 4]}
    """
    result = run("check a --catalogue known", known=listed)
    assert result.stdout == "a:5: error: wait has buckets [1, 2], expected [1, 4] [buckets]\n"


def test_the_kubefold_catalogue_follows_the_options(run):
    scrape = '# TYPE x_katib_trial_created_total counter\nx_katib_trial_created_total{namespace="n",cluster="c"} 1\n'
    config = "sampling: [{name: t, url: 'http://127.0.0.1:1/', families: [jobs_*]}]"
    files = {"a": scrape + 'x_jobs_total{target="t"} 1\n', "config": config}
    assert run("check a --strict --prefix x_ --config config", **files).exit_code == 0
    assert run("check a --strict --prefix x_", **files).stdout.count("[unknown]") == 1
    assert run("check a --strict", **files).stdout.count("[unknown]") == 2


@pytest.mark.skipif(not SAMPLES.exists(), reason="needs real kube-scheduler scrapes in ../shared/samples/scrapes")
@pytest.mark.parametrize(("release", "rules"), [("1.16", {"retired"}), ("1.35", set())])
def test_real_scheduler_scrapes_fit_its_catalogue(run, release, rules):
    scrape = (SAMPLES / f"kube-scheduler-{release}.prom").read_bytes()
    report = json.loads(run("check a --catalogue kube-scheduler --format json", a=scrape).stdout)
    assert {each["rule"] for each in report["findings"]} == rules


def test_a_scheduler_before_1_26_has_other_buckets_and_names(run):
    def histogram(name, bounds):
        buckets = "".join(f'{name}_bucket{{le="{bound}"}} 0\n' for bound in (*bounds, "+Inf"))
        return f"# TYPE {name} histogram\n{buckets}{name}_sum 0\n{name}_count 0\n"

    scrape = histogram("scheduler_scheduling_algorithm_duration_seconds", [2**step / 1000 for step in range(15)])
    scrape += histogram("scheduler_preemption_victims", range(5, 55, 5))
    scrape += '# TYPE scheduler_scheduler_cache_size gauge\nscheduler_scheduler_cache_size{type="pods"} 1\n'
    result = run("check a --catalogue kube-scheduler --format json", a=scrape)
    assert (result.exit_code, [each["rule"] for each in json.loads(result.stdout)["findings"]]) == (0, ["retired"])


@pytest.mark.parametrize(
    "same",
    [
        b"\xef\xbb\xbf" + SCRAPE.replace("\n", "\r\n").encode(),
        gzip.compress(SCRAPE.encode(), mtime=0),
        SCRAPE.rstrip(),
        SCRAPE.replace("\n", "\r"),
        SCRAPE.replace('queue="a",zone="z"} 5', ' zone = "z", queue="a",rack="",}\t5.0e0 1700000000000'),
        SCRAPE.replace('le="1"', 'le="1.0e+00"'),
        SCRAPE.replace("TYPE jobs_total", "TYPE jobs") + "wait_created 17\n# EOF\n",
    ],
    ids=["windows", "gzip", "no last newline", "bare returns", "spacing", "bounds", "openmetrics"],
)
def test_spelling_is_no_difference(run, same):
    result = run("diff a b --values", b=same)
    assert (result.exit_code, result.stdout) == (0, "")


@pytest.mark.parametrize(
    ("options", "old", "new", "lines"),
    [
        ("", "} 5", "} 6", []),
        ("--values", "} 5", "} 6", ['~ jobs_total{queue="a",zone="z"} 5 -> 6']),
        ("--values", "} 5", "} 4", ['~ jobs_total{queue="a",zone="z"} 5 -> 4 (fell)']),
        ("--values", "up 1", "up NaN", ["~ up 1 -> NaN"]),
        ("--tolerance 0.1", "7.5", "8", []),
        ("--tolerance 0.01", "7.5", "8", ["~ wait_sum 7.5 -> 8"]),
        ("", "up", "down", ["+ down (gauge, 1 series)", "- up (gauge, 1 series)"]),
        ("--common", "up", "down", []),
        ("--ignore u*,down", "up", "down", []),
        ("", "up gauge", "up counter", ["~ up type gauge -> counter"]),
        ("", "up 1", 'up{x="\x1b"} 1', ["~ up labels [] -> [x]", "- up 1", '+ up{x="\\x1b"} 1']),
        ("--values --ignore-label x", "up 1", 'up{x="1"} 0.5\nup{x="2"} 0.5', []),
        ("", '"2"', '"3"', ["~ wait buckets [1, 2] -> [1, 3]", '- wait_bucket{le="2"} 2', '+ wait_bucket{le="3"} 2']),
    ],
)
def test_diff_finds(run, options, old, new, lines):
    result = run(f"diff a b {options}", b=SCRAPE.replace(old, new))
    assert (result.exit_code, result.stdout.splitlines()) == (bool(lines), lines)


@pytest.mark.parametrize(
    ("command", "b", "message"),
    [
        ("check b", "<html>\n<body>", "b:1: not a scrape"),
        ("check b", SCRAPE.encode("utf-16"), "b:1: not UTF-8"),
        ("check b", gzip.compress(SCRAPE.encode(), mtime=0)[:-9], "damaged gzip"),
        ("check a --catalogue kubelet", "", "no catalogue 'kubelet'"),
        ("check a --catalogue b", "families: [{name: a, lables: []}]", "unknown field `lables`"),
        ("check a --catalogue b", "a: 1\n  b: 2", "b:2: not valid YAML"),
        ("check a --catalogue b", "- " * 5000, "nested deeper than 250"),
        ("check https://me:secret@127.0.0.1:1/m?secret", "", "^https://127.0.0.1:1/m: the URL must not hold a user"),
        ("diff a b", "up 1\nup one", "b:2: expected a number"),
        ("diff a b --common", "other 1", "no family in common"),
        ("diff a b --ignore (", "", "not a regular expression"),
        ("diff - -", "", "only one"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_unreadable_input_is_refused_with_the_cause(run, command, b, message):
    with pytest.raises(UserError, match=message):
        run(command, b=b)


def test_standard_input_against_a_url_with_a_token(kubefold, tmp_path):
    authority, token = Authority(tmp_path), tmp_path / "token"
    token.write_text("abc\n")
    with Endpoint(SCRAPE.replace("up 1", "up 0").encode(), authority.issue("server")) as endpoint:
        command = "diff", "-", endpoint.url, "--values", "--ca-file", authority.ca, "--token-file", token
        result = kubefold.run(*command, input=SCRAPE)
        assert (result.returncode, result.stdout) == (1, "~ up 1 -> 0\n")
        assert endpoint.requests[0]["Authorization"] == "Bearer abc"
        endpoint.status = 403
        result = kubefold.run(*command, input=SCRAPE)
        assert (result.returncode, result.stderr.count("\n")) == (2, 1)
        assert "HTTP 403" in result.stderr


def test_the_examples_in_the_manual_are_valid(run):
    known, config = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/scrapes.md").read_text(), re.DOTALL)
    assert run("check a --catalogue known", known=known).exit_code == 0
    assert run("check a --config config", config=config).exit_code == 0


def test_the_listed_metrics_serve_as_a_catalogue(run):
    listed = run("metrics --format json").stdout
    names = [each["name"] for each in json.loads(listed)["families"]]
    assert len(set(names)) == len(names)
    assert [line.split()[0] for line in run("metrics").stdout.splitlines()[1:]] == names
    scrape = "# TYPE katib_trials_current gauge\nkatib_trials_current{status='x'} 1\n".replace("'", '"')
    result = run("check a --catalogue known", a=scrape, known=listed)
    assert result.stdout == "a:2: error: katib_trials_current lacks the label namespace [labels]\n"
