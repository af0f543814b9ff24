"""A worker takes over from release 0.1.0, whose log has Workloads in `kueue` and again in `custom`."""

import gzip

from streams.exposition.tables import Export, Table, render
from streams.kafka import chunks
from streams.kafka.writer import Message
from streams.sequence import codec
from streams.sequence.partitions import place_of
from streams.worker.upgrade import decode_totals
from tests.support.folding import series
from tests.support.process import ROOT, eventually

V1 = ROOT / "tests/data/formats/v1"


def written_by_the_release(name):
    return gzip.decompress((V1 / f"watched.{name}.gz").read_bytes())


SERVED = series(written_by_the_release("prom").decode())
TOTALS = written_by_the_release("totals.jsonl")


def test_its_totals_open_with_their_free_labels_and_histograms():
    text = b"".join(render([Table(decode_totals(TOTALS).patches)], Export()))
    assert series(text.decode()) == SERVED


def test_a_new_worker_starts_beside_its_tables_and_nothing_counts_double_or_falls(pipeline):
    records = map(codec.decode, written_by_the_release("trimmed.jsonl").splitlines())
    number = place_of("kueue", "east").partition
    tables = [
        *chunks.split(f"1ceacfab7d7c-227fb944-0 {number} totals 5f0e 0 100 1767225600000", [TOTALS]),
        *chunks.split(f"1ceacfab7d7c-227fb944-0 {number} checkpoint 77b1 0 100 1767225600000", [b'{"v":1}']),
    ]
    pipeline.write(*records, *(Message(pipeline.layout.changelog("kueue"), number, *each) for each in tables))
    assert "workloads.kueue.x-k8s.io" in pipeline.run("status").stdout

    served = eventually(pipeline.worker("--config", V1 / "config.yaml").series)

    names = {each.partition("{")[0] for each in SERVED}
    assert {"workload_created_total", "kueue_admitted_workloads_total"} < names
    assert {each: value for each, value in served.items() if each.partition("{")[0] in names} == SERVED
