import orjson
import pytest

from benchmarks.equality import Unequal, compared, recount, require_equal
from benchmarks.logs import Log, Size
from streams.exposition.tables import Export, render, table_of
from streams.fold.state import State
from streams.rules import Rules
from streams.sequence import codec
from tests.support.folding import series


@pytest.fixture(scope="module")
def log():
    return Log.of_kueue(Size(cluster_queues=4, workloads=60, events=1000), seed=1)


@pytest.fixture(scope="module")
def served(log):
    state = State(Rules().systems)
    state.fold(map(codec.decode, log.listed + log.backlog))
    return compared(series(b"".join(render([table_of(state)], Export())).decode()))


def test_the_recount_agrees_with_kubefold(log, served):
    require_equal("kubefold", served, log.expected)


def test_a_contender_that_loses_events_is_refused(log, served):
    with pytest.raises(Unequal, match="the peer differs in"):
        require_equal("the peer", recount(map(orjson.loads, log.listed + log.backlog[:-100])), served)


@pytest.mark.parametrize(
    ("found", "expected"),
    [({"a": 2}, {"a": 1}), ({"a": 1}, {"a": 1, "b": 1}), ({"a": 1, "b": 1}, {"a": 1}), ({}, {})],
    ids=["wrong value", "missing series", "extra series", "nothing at all"],
)
def test_any_difference_is_refused(found, expected):
    with pytest.raises(Unequal):
        require_equal("the peer", found, expected)
