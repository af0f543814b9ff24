import random
from collections import Counter
from fractions import Fraction

import pytest

from tests.support.capsule import RECONCILING, claim, pool, resource_quota, tenant
from tests.support.folding import added, deleted, fold, heartbeat, modified
from tests.support.recordings import empty_lists, new_differences, replay

SECONDS = "kubefold_capsule_claimed_resource_seconds_total"
QUOTA_USAGE = 'capsule_tenant_resource_usage{resource="cpu",resourcequotaindex="0",tenant="oil"}'


def cpu_series(obj):
    """The series of a pool that has only the resource cpu, by the ends of their names."""
    found = fold(added(obj), only="capsule_pool_")
    return {name.removeprefix("capsule_pool_").partition("{")[0]: value for name, value in found.items()}


@pytest.mark.parametrize(
    ("status", "expected"),
    [
        pytest.param({}, {}, id="no status"),
        pytest.param({"hard": {"cpu": 2}, "available": {"cpu": "2"}}, {"resource": 1, "limit": 2}, id="no usage"),
        pytest.param(
            {"hard": {"cpu": "7"}, "used": {"cpu": "3"}, "available": {"cpu": "4"}},
            {"resource": 1, "limit": 7, "usage": 3, "available": 4, "usage_percentage": 42.857142857142854},
            id="in use",
        ),
        pytest.param(
            {"hard": {"cpu": "0"}, "used": {"cpu": "1"}, "available": {"cpu": "-1"}, "claims": {"a": [{"cpu": "1"}]}},
            {"resource": 1, "limit": 0, "usage": 1, "available": -1, "usage_percentage": 0}
            | {"namespace_usage": 1, "namespace_usage_percentage": 0},
            id="limit of zero",
        ),
        pytest.param(
            {"hard": {}, "claims": {"a": [{"cpu": "400u"}, {"cpu": "400u"}]}},
            {"namespace_usage": 0.001},
            id="claims are summed before rounding",
        ),
        pytest.param(
            {"hard": {}, "exhaustions": {"cpu": {"available": "125m", "requesting": "5500m"}}},
            {"exhaustion": 5.5, "exhaustion_percentage": 4300},
            id="exhausted",
        ),
        pytest.param({"hard": {}, "exhaustions": {"cpu": {"requesting": 1}}}, {"exhaustion": 1}, id="nothing left"),
        pytest.param({"hard": {}, "conditions": {"Ready": True, "Other": True}}, {"condition": 1}, id="no limits"),
        pytest.param({"hard": {"cpu": "9Ei"}}, {"resource": 1, "limit": 9 * 2**60}, id="past 64 bits"),
    ],
)
def test_pool_series(status, expected):
    assert cpu_series(pool(**status)) == expected


def test_values_are_rounded_twice_as_in_go():
    milli = 9007199254740995
    assert float(milli) / 1000 != milli / 1000
    assert cpu_series(pool(hard={"cpu": f"{milli}m"}))["limit"] == float(milli) / 1000


def test_a_namespace_series_goes_with_its_last_claim():
    both = pool(hard={"cpu": 4}, claims={"a": [{"cpu": 1}], "b": [{"cpu": 1}]})
    one = pool(hard={"cpu": 4}, claims={"a": [{"cpu": 1}], "b": []})
    assert fold(added(both), modified(one), only="capsule_") == fold(added(one), only="capsule_")


def test_claimed_seconds_grow_while_held_and_outlast_the_pool_by_an_hour():
    def holding(*cpus):
        return pool(hard={"cpu": 8}, claims={"a": [{"cpu": cpu} for cpu in cpus]})

    events = [added(holding("500m"), at=0), modified(holding("500m", 2), at=10), modified(holding(), at=14)]
    name = f'{SECONDS}{{pool="shared",resource="cpu",target_namespace="a"}}'
    assert fold(*events[:2], added(claim(), at=12), only=SECONDS) == {name: 10}
    assert fold(*events, modified(holding(-1), at=50), added(claim(), at=99), only=SECONDS) == {name: 15}
    assert fold(*events, deleted(holding(1), at=20), heartbeat("capsule", 3619)) == {name: 15}
    assert fold(*events, deleted(holding(1), at=20), heartbeat("capsule", 3620)) == {}


def test_a_claim_has_one_pool_and_the_assigned_one_wins():
    assigned = claim(pool="second", assigned="third", conditions={"Ready": True, "Bound": False})
    assert fold(added(claim(pool="first")), modified(claim(pool="second")), modified(assigned)) == {
        'capsule_claim_pool{name="extra",pool="third",target_namespace="team-a"}': 1,
        'capsule_claim_resource{name="extra",resource="cpu",target_namespace="team-a"}': 1,
        'capsule_claim_condition{condition="Ready",name="extra",target_namespace="team-a"}': 1,
        'capsule_claim_condition{condition="Bound",name="extra",target_namespace="team-a"}': 0,
    }


def test_tenant_series():
    assert fold(added(tenant(max_namespaces=3, quotas=[{"cpu": 1}]))) == {}
    spaces = {"a": {"Ready": True}}
    obj = tenant("oil", spaces, conditions={"Cordoned": False}, max_namespaces=3, quotas=[{}, {"cpu": "1500m"}])
    assert fold(added(obj)) == {
        'capsule_tenant_condition{condition="Cordoned",tenant="oil"}': 0,
        'capsule_tenant_namespace_condition{condition="Ready",target_namespace="a",tenant="oil"}': 1,
        'capsule_tenant_namespace_count{tenant="oil"}': 1,
        'capsule_tenant_namespace_relationship{target_namespace="a",tenant="oil"}': 1,
        'capsule_tenant_resource_limit{resource="cpu",resourcequotaindex="1",tenant="oil"}': 1.5,
        'capsule_tenant_resource_limit{resource="namespaces",resourcequotaindex="",tenant="oil"}': 3,
        'capsule_tenant_resource_usage{resource="namespaces",resourcequotaindex="",tenant="oil"}': 1,
    }


@pytest.mark.parametrize(
    ("readiness", "expected"),
    [
        ([RECONCILING], []),
        ([True, RECONCILING, RECONCILING], [1]),
        ([False, RECONCILING], [0]),
        ([True, RECONCILING, False], [0]),
        ([True, "Unknown"], [0]),
    ],
)
def test_ready_keeps_its_value_while_reconciling(readiness, expected):
    events = [modified(tenant("oil", {}, conditions={"Ready": ready})) for ready in readiness]
    assert list(fold(*events, only="capsule_tenant_condition").values()) == expected


def test_a_namespace_that_moves_keeps_its_new_tenant():
    events = added(tenant("oil", {"a": {}})), added(tenant("gas", {"a": {}})), modified(tenant("oil", {}))
    assert fold(*events, only="capsule_tenant_namespace_relationship") == {
        'capsule_tenant_namespace_relationship{target_namespace="a",tenant="gas"}': 1
    }


def test_quota_usage_is_zero_only_when_quotas_are_watched():
    oil = added(tenant("oil", {}, quotas=[{"cpu": 8}]))
    assert QUOTA_USAGE not in fold(oil)
    assert fold(oil, *empty_lists("capsule"), oil)[QUOTA_USAGE] == 0


@pytest.mark.parametrize(("scope", "expected"), [("Tenant", 1.5), ("Namespace", None)])
def test_quota_usage_sums_the_tenants_quotas_in_any_order(scope, expected):
    events = [
        added(tenant("oil", {}, quotas=[{"cpu": 8}], scope=scope)),
        added(resource_quota("a", {"cpu": "1"})),
        added(resource_quota("b", {"cpu": "500m"}, tenant_label="capsule.clastix.io/tenant")),
        added(resource_quota("a", {"cpu": "4"}, index=1)),
        added(resource_quota("c", {"cpu": "4"}, tenant="gas")),
    ]
    assert fold(*events) == fold(*reversed(events))
    assert fold(*events).get(QUOTA_USAGE) == expected


@pytest.mark.parametrize("seed", range(5))
def test_random_pools_match_a_recount(seed):
    rng = random.Random(seed)
    sizes = {"250m": Fraction(1, 4), "3": 3, "1Ki": 1024, "2e1": 20}
    events, uids, held, seconds, now = [], {}, {}, Counter(), 0
    for step in range(150):
        passed = rng.randrange(5)
        now += passed
        seconds.update({key: amount * passed for key, amount in held.items()})
        name = rng.choice("pq")
        claims = {
            namespace: [{rng.choice(["cpu", "gpu"]): rng.choice(list(sizes))} for _ in range(rng.randrange(3))]
            for namespace in rng.sample("abc", 2)
        }
        obj = pool(name, hard={"cpu": 64}, claims=claims, uid=uids.setdefault(name, str(step)))
        held = Counter({key: amount for key, amount in held.items() if key[0] != name})
        if rng.random() < 0.1:
            events.append(deleted(obj, at=now))
            del uids[name]
            for namespace, each in claims.items():  # The last state counts too, if for no time.
                seconds.update({(name, resource, namespace): 0 for claim in each for resource in claim})
            continue
        events.append(modified(obj, at=now))
        for namespace, each in claims.items():
            for ((resource, size),) in map(dict.items, each):
                held[name, resource, namespace] += sizes[size]
                seconds[name, resource, namespace] += 0

    def named(family, values):
        labels = '{{pool="{}",resource="{}",target_namespace="{}"}}'
        return {family + labels.format(*key): float(value) for key, value in values.items()}

    usage = "capsule_pool_namespace_usage"
    shares = {key: amount * Fraction(100, 64) for key, amount in held.items() if key[1] == "cpu"}
    assert fold(*events, only=usage) == named(usage, held) | named(f"{usage}_percentage", shares)
    assert fold(*events, only=SECONDS) == named(SECONDS, seconds)


def test_equals_capsule_v0_14_but_for_its_stale_and_overflowed_series():
    def condition(type, name, namespace="wells"):
        return f'capsule_claim_condition{{condition="{type}",name="{name}",target_namespace="{namespace}"}}'

    def usage(suffix, resource):
        labels = f'pool="shared",resource="requests.{resource}",target_namespace="containers"'
        return f"capsule_pool_namespace_usage{suffix}{{{labels}}}"

    overflow = (-8313644912125936, 9 * 2**50)
    assert new_differences(replay("capsule", only="capsule_")) == {  # Capsule's value, then ours
        # Capsule does not look at a claim again when its status changes.
        "claim granted": {condition("Bound", "a"): (None, 0), condition("Exhausted", "a"): (None, 0)},
        "second claim granted": {condition(type, "b", "containers"): (None, 0) for type in ("Bound", "Exhausted")},
        "pool exhausted": {condition("Bound", "big"): (None, 0), condition("Exhausted", "big"): (None, 1)},
        "claim used by pods": {condition("Bound", "a"): (None, 1)},
        "pool enlarged": {condition("Exhausted", "big"): (None, 0)},
        # It keeps series whose cause has gone.
        "last claim of a namespace deleted": {
            usage("", "cpu"): (0.375, None),
            usage("", "memory"): (384 * 2**20, None),
            usage("_percentage", "cpu"): (3.75, None),
            usage("_percentage", "memory"): (5.357142857142857, None),
        },
        "claim names another pool": {
            'capsule_claim_pool{name="lost",pool="nowhere",target_namespace="wells"}': (1, None)
        },
        "huge and empty pools": {
            'capsule_pool_available{pool="huge",resource="requests.storage"}': overflow,
            'capsule_pool_limit{pool="huge",resource="requests.storage"}': overflow,
            'capsule_pool_condition{condition="Exhausted",pool="empty"}': (None, 0),
            'capsule_pool_condition{condition="Ready",pool="empty"}': (None, 1),
        },
    }
