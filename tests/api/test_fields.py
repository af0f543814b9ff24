import pytest

from streams.api.fields import covers, field_name, packed, parse_fields, unpacked
from streams.rules import Rules


@pytest.mark.parametrize(
    ("have", "wanted", "now", "in_the_release"),
    [
        ("spec", "spec.nodeName", True, True),
        ("spec.nodeName", "spec", False, False),
        ("spec.containers", "spec.containers.*.resources.requests", True, True),
        ("spec.containers", "spec.containers[].ports", True, False),
        ("spec.containers", "spec.containers.*.livenessProbe", False, False),
        ("spec", "spec.serviceAccountName", True, False),
        ("spec", "spec.volumes", False, False),
        ("spec.volumes", "spec.volumes", True, True),
        ("*", "status.tags.env", True, False),
        ("metadata", "metadata.labels.volumes", True, True),
        ("metadata", "metadata.annotations.team", False, False),
        ("metadata.annotations", 'metadata.annotations."example.com/team"', True, True),
        ("status.*.x", "status.a.x", True, True),
        ("status.a.x", "status.*.x", False, False),
        ("status.a.x", "status.a[].x", True, False),
        ("status.*.x", "status[].a.x", False, False),
        ("status.a.x", "status.a.?", True, False),
        ("status.a.?", "status.a", False, False),
        ("status.{a,b.c}", "status.b.c", True, True),
        ("status.a", "status.{a,b}", False, False),
    ],
)
def test_a_field_covers_what_redaction_leaves_of_it(have, wanted, now, in_the_release):
    assert covers(have, wanted, "Pod") is now
    assert covers(f"~{have}", wanted, "Pod") is in_the_release


@pytest.mark.parametrize(
    "wanted", ["spec.podSets.count", "spec.podSets.*.count", "spec.podSets[].count", "spec.podSets.*.?"]
)
def test_a_built_in_kinds_list_is_covered_however_a_metric_steps_into_it(wanted):
    assert covers("spec.podSets[].count", wanted, "Workload")


@pytest.mark.parametrize("name", ['a."b.c"[].*.?', 'a."?"."{,}"."[]"."\\"".$', 'a."*.b/c".""'])
def test_a_name_is_read_as_it_is_written(name):
    assert list(map(field_name, parse_fields(name))) == [name]


def test_packing_loses_no_field():
    for system in Rules().systems.values():
        for kind in system.kinds:
            assert unpacked(packed(kind.fields)) == kind.fields
