import pytest

from tests.support.configs import widget, widget_rules
from tests.support.folding import added, deleted, fold, modified, seen
from tests.support.pods import timestamp

CREATION = "{timestamp: [metadata, creationTimestamp]}"
BEGAN, ENDED = "{timestamp: [status, began]}", "{timestamp: [status, ended]}"


def state(name):
    return f"{{when: [{{path: [status, phase], in: [{name}]}}]}}"


def rules_for(start, end, more="", outer=""):
    return widget_rules(
        f"{{name: d, {outer} each: {{type: Duration, duration: {{start: {start}, end: {end}, {more}}}}}}}"
    )


def version(phase="", created=0, **times):
    return widget(created=created, status={"phase": phase, **{key: timestamp(at) for key, at in times.items()}})


def phases(*changes):
    return [(modified if index else added)(version(phase), at=at) for index, (at, phase) in enumerate(changes)]


def versions(*all_times):
    return [modified(version(**times)) for times in all_times]


CASES = {
    "two timestamps, once": (BEGAN, ENDED, versions({"began": 2}, *[{"began": 2, "ended": 9}] * 2), [7]),
    "an end from the run before is passed over": (
        BEGAN,
        ENDED,
        versions({"began": 2, "ended": 9}, {"began": 10, "ended": 9}, {"began": 10, "ended": 13}),
        [7, 3],
    ),
    "a start that is gone by the end": (BEGAN, ENDED, versions({"began": 2}, {"ended": 9}), [7]),
    "ended before the first sight": (BEGAN, ENDED, [seen(version(began=2, ended=9)), deleted(version(ended=9))], []),
    "begun before the first sight": (BEGAN, ENDED, [seen(version(began=2)), modified(version(ended=9))], [7]),
    "two states": (state("A"), state("C"), phases((1, "A"), (2, "A"), (3, "B"), (4.5, "C"), (9, "C")), [3.5]),
    "each start once": (
        state("A"),
        state("C"),
        phases((0, "A"), (1, "C"), (2, "B"), (3, "C"), (10, "A"), (14, "C")),
        [1, 4],
    ),
    "an old object first seen in the state": (
        state("A"),
        state("C"),
        [seen(version("A"), at=60), *phases((70, "C"), (80, "A"), (82, "C"))],
        [2],
    ),
    "a new object first seen in a list": (state("A"), state("C"), [seen(version("A")), modified(version("C"))], []),
    "a creation that is seen late": (state("A"), state("C"), phases((60, "A"), (63, "C")), [3]),
    "from creation to the first time in a state": (CREATION, state("C"), phases((5, "C"), (6, "B"), (7, "C")), [5]),
    "a state, then a timestamp cut to seconds": (
        state("A"),
        ENDED,
        [added(version("A"), at=1.6), modified(version("B", ended=1), at=1.9)],
        [0],
    ),
    "lifetime": (CREATION, "{deleted: true}", [seen(version(), at=3), deleted(version("B"), at=40)], [40]),
    "not deleted yet": (CREATION, "{deleted: true}", phases((1, "A"), (2, "B")), []),
}


@pytest.mark.parametrize(("start", "end", "events", "observed"), CASES.values(), ids=CASES)
def test_observations(start, end, events, observed):
    found = fold(*events, rules=rules_for(start, end))
    assert (found.get("d_count", 0), found.get("d_sum", 0)) == (len(observed), sum(observed))


def test_labels_and_filter_are_those_at_the_end():
    outer = "labelsFromPath: {le_: [status, phase]}, when: [{path: [status, phase], notIn: [Skipped]}],"
    rules = rules_for(state("A"), state("Good, Skipped"), "buckets: [2, 3]", outer)
    assert fold(*phases((0, "A"), (3, "Good"), (4, "A"), (5, "Skipped"), (6, "Good")), rules=rules) == {
        'd_bucket{le_="Good",le="2"}': 0,
        'd_bucket{le_="Good",le="3"}': 1,
        'd_bucket{le_="Good",le="+Inf"}': 1,
        'd_sum{le_="Good"}': 3,
        'd_count{le_="Good"}': 1,
    }


def test_a_copied_label_gives_way_to_the_buckets():
    rules = rules_for(CREATION, state("C"), outer="labelsFromPath: {'*': [metadata, labels]},")
    ready = widget(labels={"le": "x"}, status={"phase": "C"})
    assert fold(added(ready), only="d_count", rules=rules) == {'d_count{exported_le="x"}': 1}


def test_each_element_has_its_own_stopwatch():
    start, end = ("{when: [{path: [done], in: [%s]}]}" % word for word in ("false", "true"))  # noqa: UP031
    rules = rules_for(start, end, "path: [status, steps], labelsFromPath: {step: [name]}")

    def steps(at, **done):
        return modified(widget(status={"steps": [{"name": name, "done": done[name]} for name in done]}), at=at)

    events = steps(100), steps(110, x=False), steps(111, y=False, x=False), steps(115, y=True, x=True)
    assert fold(*events, only="d_sum", rules=rules) == {'d_sum{step="x"}': 5, 'd_sum{step="y"}': 4}
