import random
import subprocess

import jsonschema
import msgspec
import pytest

from streams.exposition import catalogue
from streams.exposition.check import findings
from streams.exposition.parse import parse
from streams.sequence.records import Heartbeat
from streams.systems.sampled.presets import PRESETS
from streams.systems.sampled.targets import Target
from tests.support.folding import START, added, deleted, exposition, fold, series
from tests.support.sampling import sampled
from tests.support.schemas import assert_fits

C, G, UP, RESETS = (
    f'{name}{{target="t"}}' for name in ("c", "g", "kubefold_sample_success", "kubefold_sample_resets_total")
)


def counter(value, name="c"):
    return f"# TYPE {name} counter\n{name} {value}\n"


def heartbeat(at):
    return Heartbeat(v=1, cluster="", system="sampled", time=START + at * 1000)


def histogram(totals, total, bounds=(1, 2), name="h"):
    buckets = "".join(f'{name}_bucket{{le="{le}"}} {n}\n' for le, n in zip((*bounds, "+Inf"), totals, strict=True))
    return f"# TYPE {name} histogram\n{buckets}{name}_sum {total}\n{name}_count {totals[-1]}\n"


@pytest.mark.parametrize(
    ("samples", "total", "resets"),
    [
        pytest.param([(100, 50)], 0, 0, id="the first sample is a baseline"),
        pytest.param([(100, 50), (103, 50), (110, 50)], 10, 0, id="differences add up"),
        pytest.param([(100, 50), (103, 50), (2, 70)], 5, 1, id="a restart"),
        pytest.param([(1, 50), (3, 50), (9, 70)], 11, 1, id="a restart that has overtaken the old count"),
        pytest.param([(1, 50), (3, 50), (3, 70)], 5, 1, id="a restart that has just reached it"),
        pytest.param([(100, None), (103, None), (2, None)], 5, 1, id="a fall, with no identity"),
        pytest.param([(100, 50), (103, 50), (2, 50)], 5, 1, id="a fall within one process"),
        pytest.param([(100, 50.25), (103, 51.25), (104, 50.25)], 4, 0, id="the boot time moves by a second"),
        pytest.param([(100, 50), (None, None), (104, 50)], 4, 0, id="a failed scrape loses nothing"),
        pytest.param([(100, 50), ("NaN", 50), (-1, 50), (104, 50)], 4, 0, id="unusable values are left out"),
        pytest.param([(0.1, 50), (0.2, 50), (0.3, 50), (0.4, 50)], 0.3, 0, id="fractions are exact"),
        pytest.param([(0, 50), (1e30, 50)], 1e30, 0, id="beyond 64 bits"),
    ],
)
def test_a_counter_totals(samples, total, resets):
    log = [
        sampled(15 * step, None if value is None else counter(value), process=process)
        for step, (value, process) in enumerate(samples)
    ]
    got = fold(*log)
    assert (got[C], got[RESETS]) == (total, resets)


def test_a_series_that_appears_later_counts_from_zero():
    assert fold(sampled(0, ""), sampled(15, counter(4)))[C] == 4


def test_a_series_that_is_missing_for_a_while_does_not_count_again():
    assert fold(sampled(0, counter(5)), sampled(15, counter(7)), sampled(30, ""), sampled(45, counter(8)))[C] == 3


def test_a_series_that_a_new_process_serves_late_counts_whole():
    log = sampled(0, counter(5), process=50), sampled(15, "", process=70), sampled(30, counter(6), process=70)
    assert fold(*log)[C] == 6


def test_one_falling_series_does_not_reset_the_others():
    got = fold(sampled(0, counter(5) + counter(5, "d")), sampled(15, counter(6) + counter(1, "d")))
    assert (got[C], got['d{target="t"}']) == (1, 1)


def test_nfd_masters_build_info_tells_its_processes_apart():
    build = 'nfd_master_build_info{{version="v1"}} {}\n'.format
    got = fold(sampled(0, counter(1) + build(1000.5)), sampled(15, counter(1) + build(1010.7)))
    assert (got[C], got['nfd_master_build_info{target="t",version="v1"}']) == (1, 1010.7)


def test_a_histogram_resets_as_a_whole():
    log = [histogram((0, 0, 0), 0), histogram((2, 2, 2), 0.5), histogram((1, 3, 4), 9)]
    got = fold(*[sampled(15 * step, text) for step, text in enumerate(log)], only="h")
    assert list(got.values()) == [3, 5, 6, 9.5, 6]


def test_a_sum_that_falls_is_no_reset():
    got = fold(sampled(0, histogram((1, 1, 1), -1)), sampled(15, histogram((2, 2, 2), -3)))
    assert (got['h_sum{target="t"}'], got['h_count{target="t"}'], got[RESETS]) == (-2, 1, 0)


def test_new_buckets_start_a_new_series():
    old = [sampled(0, histogram((0, 0, 0), 0), process=50), sampled(15, histogram((5, 5, 5), 1), process=50)]
    got = fold(*old, sampled(30, "", process=70), sampled(45, histogram((1, 2), 9, bounds=(5,)), process=70), only="h")
    assert got == {
        'h_bucket{target="t",le="5"}': 1,
        'h_bucket{target="t",le="+Inf"}': 2,
        'h_sum{target="t"}': 9,
        'h_count{target="t"}': 2,
    }


def test_a_summary_gives_its_sum_and_count_only():
    text = '# TYPE s summary\ns{{quantile="0.5"}} 3\ns_sum {}\ns_count {}\n'.format
    got = fold(sampled(0, text(1, 1)), sampled(15, text(4.5, 3)), only="s")
    assert got == {'s_count{target="t"}': 2, 's_sum{target="t"}': 3.5}


@pytest.mark.parametrize(
    ("later", "gauge", "up"),
    [
        pytest.param([sampled(15, "g 0.25")], 0.25, 1, id="the last value"),
        pytest.param([sampled(15, "")], None, 1, id="no longer served"),
        pytest.param([sampled(15), sampled(30)], 7, 0, id="two failures"),
        pytest.param([sampled(15), sampled(30), sampled(46)], None, 0, id="failures for three intervals"),
        pytest.param([sampled(5, sampler="b")], 7, 1, id="only a second watcher fails"),
        pytest.param([sampled(5, outcome="stopped")], None, None, id="the watcher stops"),
        pytest.param([sampled(5, outcome="stopped", sampler="b")], 7, 1, id="a second watcher stops"),
        pytest.param([sampled(100, "", target="u")], 7, 1, id="a short silence"),
        pytest.param([sampled(110, "", target="u")], None, None, id="only other targets are sampled any more"),
        pytest.param([heartbeat(100)], 7, 1, id="a short silence, with no other target"),
        pytest.param([heartbeat(110)], None, None, id="nothing is sampled any more"),
    ],
)
def test_gauges_last_while_the_target_is_sampled_and_totals_stay(later, gauge, up):
    got = fold(sampled(-15, counter(1)), sampled(0, counter(3) + "g 7"), *later)
    assert (got.get(G), got.get(UP), got[C]) == (gauge, up, 2)
    assert ('kubefold_sample_last_success_timestamp_seconds{target="t"}' in got) == (up is not None)


def test_deleting_a_target_forgets_it_until_it_is_sampled_again():
    deletion = deleted({"apiVersion": "kubefold/v1", "kind": "Sample", "metadata": {"name": "t", "resourceVersion": 0}})
    log = sampled(0, counter(1)), sampled(15, counter(3) + "g 7"), deletion
    assert fold(*log) == {}
    assert fold(*log, sampled(30, counter(4)), sampled(45, counter(5)))[C] == 1


def test_a_target_that_never_answered_has_only_its_failure():
    assert fold(sampled(0)) == {UP: 0}


def test_repeated_records_change_nothing():
    log = [sampled(0, counter(1)), sampled(15, counter(5)), sampled(30, counter(2))]
    assert exposition(*log, *log) == exposition(*log)


@pytest.mark.parametrize("process", [50, None])
def test_an_older_scrape_with_a_later_timestamp_is_no_reset(process):
    steps = [(0, 100, "a"), (15, 110, "a"), (15.5, 108, "b"), (30, 120, "a")]
    got = fold(*[sampled(at, counter(value), process=process, sampler=who) for at, value, who in steps])
    assert (got[C], got[RESETS]) == (20, 0)


@pytest.mark.parametrize(("at", "process"), [(1, 50), (11, None)])
def test_a_new_watcher_carries_on(at, process):
    log = sampled(0, counter(100), process=process), sampled(at, counter(104), process=process, sampler="b")
    assert fold(*log)[C] == 4


@pytest.mark.parametrize("seed", range(20))
def test_two_watchers_with_skewed_clocks_never_count_twice(seed):
    """The process counts one a second and restarts at 100 s. Scrapes are slow, and so is their way to the log."""
    rng, arrivals = random.Random(seed), []
    for who in "ab":
        skew, now, arrival = rng.uniform(-2, 2), rng.uniform(0, 1), 0
        while now < 200:
            read = now + rng.uniform(0, 3)
            born = 0 if read < 100 else 100
            process = 1000 + born if seed % 2 else None
            arrival = max(arrival, read + rng.uniform(0, 8))
            arrivals.append((arrival, sampled(now + skew, counter(int(read - born)), process=process, sampler=who)))
            now = read + rng.uniform(0, 3)
    got = fold(*[record for _, record in sorted(arrivals, key=lambda each: each[0])])
    assert got[RESETS] == 1
    assert 170 <= got[C] <= 203


def test_label_values_stay_text_and_the_targets_own_label_gives_way():
    got = fold(sampled(0, r'g{target="x",note="a\"b\\c\nd"} 1'), only="g")
    assert got == {r'g{exported_target="x",note="a\"b\\c\nd",target="t"}': 1}


def test_a_sample_with_a_wrong_type_is_counted_and_changes_nothing():
    good = sampled(15, '# TYPE c counter\nc{x="1"} 9')
    bad = msgspec.structs.replace(good, object=msgspec.Raw(bytes(good.object).replace(b'"x":"1"', b'"x":1')))
    got = fold(sampled(0, counter(1)), bad, sampled(30, counter(2)))
    assert (got[C], got['kubefold_invalid_objects_total{kind="Sample",system="sampled"}']) == (1, 1)


def test_clashing_names_are_withheld_and_flagged_and_the_scrape_stays_valid(promtool):
    metadata = {"name": "e", "namespace": "n", "uid": "1"}
    experiment = {"apiVersion": "kubeflow.org/v1beta1", "kind": "Experiment", "metadata": metadata}

    text = exposition(
        added(experiment),
        sampled(0, histogram((1, 1, 1), 1, name="katib_experiment_created_total") + "kubefold_withheld_series 1"),
        sampled(0, histogram((1, 1, 1), 1), target="u", cluster="east"),
        sampled(0, "h 1\nh_count 2", target="v", cluster="west"),
        sampled(0, histogram((1, 1, 1), 1, name="i"), target="w"),
    )
    assert series(text, "kubefold_withheld_series") == {
        'kubefold_withheld_series{family="h"}': 5,
        'kubefold_withheld_series{family="h_count"}': 1,
        'kubefold_withheld_series{family="katib_experiment_created_total"}': 5,
    }
    assert series(text, "katib_experiment_created") == {'katib_experiment_created_total{namespace="n"}': 1}
    assert series(text, "exported_") == {'exported_kubefold_withheld_series{target="t"}': 1}
    assert {each.rule for each in findings(parse(text.encode()), catalogue.Catalogue([]))} == {"unknown"}
    linted = subprocess.run([promtool, "check", "metrics"], input=text, text=True, capture_output=True)
    assert linted.returncode in (0, 3), linted.stderr  # 3: it parses, and only the style is faulted


def test_a_family_that_changes_its_type_starts_again():
    text = exposition(sampled(0, counter(1)), sampled(15, counter(2)), sampled(30, "# TYPE c gauge\nc 7"))
    assert "# TYPE c gauge\n" in text
    assert series(text, "c") == {C: 7}


@pytest.mark.parametrize("preset", ["kube-scheduler", "nfd-master"])  # Kueue's is compared with a scrape.
def test_presets_agree_with_the_components_catalogues(preset):
    known = catalogue.of_component(preset)
    for metric in PRESETS[preset]:
        summary = metric.name.removesuffix("_sum").removesuffix("_count")
        assert known.find(summary)[0].type == (metric.type if summary == metric.name else "summary"), metric.name


def test_the_schema_fits_a_sample():
    body = bytes(sampled(0, counter(1) + histogram((1, 2, 3), 4), process=5).object)
    assert_fits("sample", body)
    with pytest.raises(jsonschema.ValidationError):
        assert_fits("sample", msgspec.json.encode(msgspec.json.decode(body) | {"outcome": "fine"}))


TARGET = {"name": "t", "url": "http://example.invalid:8080/metrics", "preset": "nfd-master"}


@pytest.mark.parametrize(("interval", "seconds"), [(5, 5), ("1m30s", 90), ("250ms", 0.25)])
def test_an_interval_is_seconds_or_a_duration(interval, seconds):
    assert msgspec.convert(TARGET | {"interval": interval}, Target).seconds == seconds


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"name": "a b"}, "letters"),
        ({"url": "example.invalid:8080"}, "must look like"),
        ({"url": "https://me:secret@example.invalid/"}, "user or password"),
        ({"preset": None}, "what to sample"),
        ({"preset": "kubelet"}, "preset"),
        ({"families": ["go_.+"]}, "wildcard"),
        ({"interval": "soon"}, "duration"),
        ({"interval": 0}, "duration"),
        ({"keyFile": "k"}, "needs `certFile`"),
        ({"caFile": "ca"}, "https://"),
        ({"bearerTokenFile": "token"}, "https://"),
        ({"tokenFile": "token"}, "unknown field"),
    ],
)
def test_a_bad_target_is_refused_with_the_cause(change, message):
    with pytest.raises(msgspec.ValidationError, match=message) as raised:
        msgspec.convert(TARGET | change, Target)
    assert "secret" not in str(raised.value)
