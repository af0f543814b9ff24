import random
import time

import pytest
from prometheus_client import CollectorRegistry, Counter, Enum, Gauge, Histogram, Info, Summary, generate_latest
from prometheus_client.openmetrics.exposition import generate_latest as generate_openmetrics
from prometheus_client.parser import text_string_to_metric_families

from streams.api.labels import label_pairs
from streams.exposition.diff import Comparison, differences
from streams.exposition.parse import parse
from streams.exposition.tables import name_pattern


def registry(seed):
    rng, made = random.Random(seed), CollectorRegistry()
    kinds = {Counter: "inc", Gauge: "set", Histogram: "observe", Summary: "observe"}
    for kind, method in kinds.items():
        metric = kind(kind.__name__.lower(), 'a "help"\n\\', ["z", "a"], registry=made)
        for _ in range(20):
            texts = ["".join(rng.choices([*'a,"\\\n{}= #é\u2028', ',le="1"'], k=rng.randint(1, 6))) for _ in "za"]
            getattr(metric.labels(*texts), method)(rng.random() * 10 ** rng.randint(-9, 20))
    Counter("traced", "", registry=made).inc(exemplar={"trace": "x} 1"})
    Info("build", "", registry=made).info({"version": "1"})
    Enum("phase", "", states=["on", "off"], registry=made)
    return made


@pytest.mark.parametrize("seed", range(3))
def test_it_reads_what_prometheus_client_reads(seed):
    text = generate_latest(registry(seed))
    scrape = parse(text)
    ours = {
        (name, frozenset(label_pairs(labels).items()), bound): value
        for family in scrape.families.values()
        for (name, labels, bound), value in family.samples.items()
    }
    theirs = {}
    for family in text_string_to_metric_families(text.decode()):
        for each in family.samples:
            bound = float(each.labels.pop("le")) if "le" in each.labels else None
            theirs[each.name, frozenset(each.labels.items()), bound] = each.value
    assert (scrape.faults, ours) == ([], theirs)
    assert scrape.families["gauge"].help == 'a "help"\n\\'


def test_openmetrics_and_text_of_one_registry_do_not_differ():
    source = registry(0)
    text, openmetrics = parse(generate_latest(source)), parse(generate_openmetrics(source))
    assert not openmetrics.faults
    assert not list(differences(text, openmetrics, Comparison(values=True, ignore=(name_pattern("*_created"),))))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("b", "expected a number"),
        ("b 1,5", "not '1,5'"),
        ("b 1_0", "expected a number"),
        ("b 1 2 3", "at most a timestamp"),
        ("b{x=1} 1", "expected labels"),
        ('b{x="1" y="2"} 1', "expected labels"),
        ('b{x="\\t"} 1', "escapes"),
        ('b{x="1",x="2"} 1', "given twice"),
        ("9b 1", "metric name"),
        ("# TYPE b meter", "not a type"),
        ("# TYPE a gauge", "before its samples"),
        ("# TYPE h gauge", "second TYPE"),
        ("h 1", "_bucket"),
        ("h_bucket 1", "label `le`"),
        ('h_bucket{le="big"} 1', "with a number"),
        ("a 2", "twice"),
    ],
)
def test_a_fault_names_its_line_and_the_rest_is_read(line, message):
    scrape = parse(f"a 1\n# TYPE h histogram\n{line}\nz 1\n".encode())
    [fault] = scrape.faults
    assert (fault.line, list(scrape.families)) == (3, ["a", "z"])
    assert message in fault.message


@pytest.mark.parametrize(
    "make",
    [
        lambda size: "".join(f'a{{x="{n}"}} 1\n' for n in range(size)),
        lambda size: "a{" + 'x="1",' * size,
        lambda size: "a" + " " * size * 10 + "{" + " " * size * 10 + "x",
        lambda size: '# TYPE h histogram\nh_bucket{le="1",' + "x" * size * 10 + '="1"} ' + "1" * size * 10,
    ],
)
def test_time_is_linear(make):
    def seconds(size):
        data, start = make(size).encode(), time.process_time()
        parse(data)
        return time.process_time() - start

    assert seconds(40_000) < 30 * seconds(5_000) + 0.05
