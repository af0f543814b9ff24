"""Series as text, and which of them are served."""

import random
import tracemalloc

import pytest
from prometheus_client.openmetrics.parser import text_string_to_metric_families as parse_openmetrics
from prometheus_client.parser import text_string_to_metric_families as parse_text

from streams.api.labels import pack
from streams.api.metrics import Reading
from streams.engine import health
from streams.exposition.lines import number
from streams.exposition.series import Family, Form, Patch, patches
from streams.exposition.tables import Export, Table, render, table_of
from streams.fold.state import Changed, State
from streams.rules import Rules
from streams.sequence import codec
from streams.sequence.partitions import place_of
from streams.worker.changelog import Totals
from streams.worker.upgrade import decode_totals
from tests.support import kueue
from tests.support.folding import added, exposition, modified, series, to_records
from tests.support.katib import experiment

EXPERIMENTS = [added(experiment(namespace=namespace)) for namespace in ("a", "b", "c")]


def families(text):
    return {line.split()[2] for line in text.splitlines() if line.startswith("# TYPE")}


@pytest.mark.parametrize("text", ['a"b', "a\\", "line\nbreak", '"} 1\nup{job="x', "{0}", "naïve 队列", "a b"])
def test_any_text_stays_the_value_of_its_label(text):
    scrape = exposition(added(experiment("tune", text)), export=Export(prefix="my_"))
    samples = [sample for family in parse_text(scrape) for sample in family.samples]
    assert [(sample.name, sample.labels.get("status")) for sample in samples] == [
        ("my_katib_experiment_created_total", None),
        ("my_katib_experiments_current", text),
    ]


def test_a_strict_parser_takes_openmetrics_though_kueue_has_a_gauge_and_a_counter_of_one_name():
    running = kueue.admit(kueue.workload("job"), "gpu", at=5)
    events = [added(kueue.cluster_queue("gpu")), added(kueue.local_queue("main", "gpu")), added(running)]
    state = State(Rules().systems)
    state.fold(to_records([*events, modified(kueue.finish(running, at=9), at=9)], Rules()))

    text = b"".join(render([table_of(state)], Export(), openmetrics=True)).decode()

    types = {family.name: family.type for family in parse_openmetrics(text)}
    assert types["kueue_admitted_workloads"] == "counter"
    assert types["kueue_admission_wait_time_seconds"] == "histogram"
    assert (types["kueue_finished_workloads"], types["kueue_finished_workloads_total"]) == ("gauge", "unknown")


@pytest.mark.parametrize(
    ("export", "expected"),
    [
        (Export(allow=("katib_experiments_current",)), {"katib_experiments_current"}),
        (Export(allow=("katib_*",), deny=(".*_total",)), {"katib_experiments_current"}),
        (Export(deny=("katib_experiment",)), {"katib_experiments_current", "katib_experiment_created_total"}),
        (Export(prefix="x_", deny=("katib_experiment_.+",)), {"x_katib_experiments_current"}),
    ],
)
def test_lists_match_whole_names(export, expected):
    assert families(exposition(*EXPERIMENTS, export=export)) == expected


def test_a_family_past_the_limit_is_withheld_whole_and_flagged():
    assert len(series(exposition(*EXPERIMENTS, export=Export(series_limit=3)))) == 6
    assert series(exposition(*EXPERIMENTS, export=Export(series_limit=2))) == {
        'kubefold_withheld_series{family="katib_experiment_created_total"}': 3,
        'kubefold_withheld_series{family="katib_experiments_current"}': 3,
    }


@pytest.mark.parametrize(
    ("value", "text"),
    [(3, "3"), (3.0, "3"), (0.375, "0.375"), (10**20, "1e+20"), (10**400, "+Inf"), (float("nan"), "NaN")],
)
def test_numbers(value, text):
    assert number(value) == text


@pytest.mark.parametrize("seed", range(5))
def test_patches_of_any_size_leave_the_series_and_lines_that_a_dictionary_would(seed):
    chance, table, model = random.Random(seed), Table(), {}
    for _ in range(15):
        # With few owners, one has more series than a block is meant to hold.
        owners = [str(number) for number in range(chance.choice([2, 3000]))]
        first = chance.choice(["1", "2", str(chance.randrange(10**6))])
        keys = [
            (chance.choice(owners), first, chance.choice(["", "1", "10", str(chance.randrange(2000))]))
            for _ in range(chance.choice([1, 10, 500, 4000]))
        ]
        changes = {key: chance.choice([None, chance.randrange(1, 100)]) for key in keys}
        if chance.random() < 0.2:
            changes = {key: None for key in model if chance.random() < 0.999}
        changed = [
            ((pack({"a": a} | ({"z": z} if z else {})), pack({"n": n})), value) for (n, a, z), value in changes.items()
        ]
        table.apply([Patch(Family("m", "gauge", "M."), "", Form(), changed)])
        model = {key: value for key, value in (model | changes).items() if value}

        parts = [
            (f'n="{n}"', f'm{{a="{a}",', f',z="{z}"}} {value}\n' if z else f"}} {value}\n")
            for (n, a, z), value in model.items()
        ]
        lines = b"".join(render([table], Export())).decode().splitlines(keepends=True)[2:]
        assert lines == [before + owner + after for owner, before, after in sorted(parts)]
        typed = [each for section in table.sections.values() for each in section.series()]
        assert {(each.labels["n"], each.labels["a"], each.labels.get("z", "")): each.value for each in typed} == model


def test_a_guests_series_do_not_stand_in_for_those_of_a_stopped_custom_partition():
    metric, number = Reading("m", "M.", ()), place_of("custom", "east").partition
    guests = Table(patches(Changed(metric, "kueue", cluster, [((), 1)], "v1/Kind") for cluster in ("east", "north")))
    stopped = Table(patches([Changed(health.STOPPED, "custom", "", [(("custom", str(number)), 1)])]))
    assert series(b"".join(render([guests, stopped], Export())).decode(), "m") == {'m{cluster="north"}': 1}


AWKWARD = 'a"b\\n\n,c="{0}'


@pytest.mark.parametrize(
    ("names", "labels"),
    [
        (("cluster", "x"), ("own", AWKWARD)),
        (None, pack({"cluster": "own", "x": AWKWARD})),
        (None, (pack({"cluster": "own"}), pack({"x": AWKWARD}))),
        (None, (pack({"x": AWKWARD}), pack({"cluster": "own"}))),
    ],
)
def test_the_values_and_the_text_agree_however_the_labels_are_held(names, labels):
    changed = Changed(Reading("m", "M.", names), "custom", "east", [(labels, float("inf"))])
    stored = codec.encode(Totals(2, list(patches([changed])), []))
    table = Table(decode_totals(stored).patches)

    expected = {"cluster": "east", "exported_cluster": "own", "x": AWKWARD}, float("inf")
    assert [each[:2] for section in table.sections.values() for each in section.series()] == [expected]
    (family,) = parse_text(b"".join(render([table], Export())).decode())
    assert [(sample.labels, sample.value) for sample in family.samples] == [expected]


def test_scrapes_under_way_share_their_copy_and_keep_it_through_a_change():
    family, form = Family("many", "gauge", "h"), Form(("name",))

    def patch(value):
        return Patch(family, "", form, [((f"n{number}",), value) for number in range(20_000)])

    table = Table([patch(1)])
    tracemalloc.start()
    stalled = [render([table], Export()) for _ in range(50)]
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    table.apply([patch(2)])

    assert held < 2 * 20_000 * 3 * 8
    assert b"".join(render([table], Export())).count(b"} 2\n") == b"".join(stalled[0]).count(b"} 1\n") == 20_000
