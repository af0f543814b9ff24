"""Who sees what: two tenants' ServiceAccounts on a real API server, and every route of the OpenAPI description.

Each name that belongs to a team has the team's word in it, so one search shows whether an answer gives any away.
"""

from concurrent.futures import ThreadPoolExecutor
from time import monotonic, time
from types import SimpleNamespace

import pytest
import urllib3

from streams.rules import Rules
from tests.support import capsule, katib, kueue, pods
from tests.support.cluster import RBAC
from tests.support.folding import START, added, deleted, modified, to_records
from tests.support.kubeapi import ref
from tests.support.pipeline import Pipeline
from tests.support.process import Kubefold, eventually, free_port, scrape
from tests.support.site import get

OPERATOR, PROXY = "token-of-the-operator", "token-of-the-proxy"
GPU = "nvidia.com/gpu"
# An earlier namespace of alpha's name had "former" objects, and one in another cluster has "abroad" ones.
SECRETS = {"alpha": ("bravo", "former", "abroad"), "bravo": ("alpha", "former", "abroad")}
LISTED = {
    "kueue.x-k8s.io": ["workloads"],
    "capsule.clastix.io": ["resourcepoolclaims"],
    "kubeflow.org": ["experiments", "trials"],
    "": ["pods"],
}
SERVER_RIGHTS = [
    {"apiGroups": ["authentication.k8s.io"], "resources": ["tokenreviews"], "verbs": ["create"]},
    {"apiGroups": ["authorization.k8s.io"], "resources": ["subjectaccessreviews"], "verbs": ["create"]},
    {"apiGroups": [""], "resources": ["namespaces"], "verbs": ["list"]},
]


def team_events(word, namespace, at):
    """A team's own queue, pool, job, claim, Experiment and Pod, and a job that it adds to the queue that all share."""

    def own(obj):
        return kueue.changed(obj, metadata={"creationTimestamp": kueue.timestamp(at), "labels": {"team": word}})

    def job(name, queue):
        made = kueue.workload(
            f"{word}-{name}",
            queue=queue,
            namespace=namespace,
            requests={GPU: "2"},
            priority_class=f"{word}-class",
            at=at,
        )
        owner = {"apiVersion": "batch/v1", "kind": "Job", "name": f"{word}-{name}", "uid": f"{word}-owner"}
        return kueue.changed(own(made), metadata={"ownerReferences": [owner]})

    cpu = {"cpu": "1"}
    objects = [
        own(ref("v1", "Namespace", namespace)),
        own(kueue.cluster_queue(f"{word}-queue", {f"{word}-flavor": {GPU: "8"}}, cohort="everyone")),
        own(kueue.local_queue(f"{word}-local", f"{word}-queue", namespace=namespace)),
        own(kueue.local_queue(f"{word}-to-shared", "shared", namespace=namespace)),
        kueue.admit(job("steady", f"{word}-local"), f"{word}-queue", at=at, flavor=f"{word}-flavor"),
        own(capsule.tenant(f"{word}-tenant", {namespace: {}})),
        own(capsule.pool(f"{word}-pool", hard=cpu, used=cpu, claims={namespace: [cpu]})),
        own(capsule.claim(f"{word}-claim", namespace=namespace, assigned="shared", conditions={"Exhausted": True})),
        own(katib.experiment(f"{word}-tune", "Running", namespace=namespace)),
        own(pods.pod(f"{word}-pod", namespace=namespace, node=f"{word}-node", bound=at)),
    ]
    return [added(each, at) for each in objects], job("train", f"{word}-to-shared")


def log_of(now):
    """In the shared queue, bravo's job preempts alpha's, which then waits."""
    former, _ = team_events("former", "alpha", now - 3600)
    events = [added(kueue.cluster_queue("shared", {"default": {GPU: "2"}}, cohort="everyone"), now - 3600), *former]
    events += [deleted(obj, now + 1) for _, obj, _, _ in former]  # The watcher learnt of it late.
    (of_alpha, victim), (of_bravo, preemptor) = (team_events(word, word, now + 2) for word in SECRETS)
    cpu = {"cpu": "1"}
    shared = capsule.pool("shared", hard={"cpu": "2"}, used={"cpu": "2"}, claims={"alpha": [cpu], "bravo": [cpu]})
    running = kueue.admit(victim, "shared", at=now + 3)
    message = f"Preempted (UID: {preemptor['metadata']['uid']}); preemptor path: /everyone/bravo-queue"
    evicted = kueue.with_condition(
        kueue.evict(running, "Preempted", at=now + 5), "Preempted", True, "InClusterQueue", at=now + 5, message=message
    )
    waiting = kueue.release(evicted, at=now + 6)
    waiting = kueue.with_condition(waiting, "QuotaReserved", False, "Pending", message="bravo-train has the quota")
    events += [
        *of_alpha,
        *of_bravo,
        added(kueue.changed(shared, metadata={"labels": {"alpha": "bravo"}}), now + 2),
        added(running, now + 3),
        added(preemptor, now + 4),
        modified(evicted, now + 5),
        modified(waiting, now + 6),
        modified(kueue.admit(preemptor, "shared", at=now + 7), now + 7),
    ]
    abroad = team_events("abroad", "alpha", now + 2)[0]
    later = [
        added(each, now + 20)
        for each in (kueue.cohort("everyone"), capsule.pool("last"), pods.pod("last", namespace="last"))
    ]
    return [*to_records(events + later, Rules(), "home"), *to_records(abroad + later, Rules(), "abroad")]


def bind(cluster, namespace, subject):
    role = ref(f"{RBAC}/v1", "ClusterRole", "page-test")
    rules = [{"apiGroups": [group], "resources": each, "verbs": ["list"]} for group, each in LISTED.items()]
    cluster._put(role | {"rules": rules})
    binding = {"roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": "page-test"}, "subjects": [subject]}
    return cluster.create(ref(f"{RBAC}/v1", "RoleBinding", f"page-{subject['name']}", namespace) | binding)


def account(cluster, namespace, name):
    made = cluster.create(ref("v1", "ServiceAccount", name, cluster.create_namespace(namespace)))
    token = cluster.request("POST", f"{cluster._path_of(made)}/token", {"spec": {}})["status"]["token"]
    binding = bind(cluster, namespace, {"kind": "ServiceAccount", "name": name, "namespace": namespace})
    return SimpleNamespace(token=token, account=made, binding=binding)


@pytest.fixture(scope="module")
def server(cluster, kafka, tmp_path_factory):
    folder, address = tmp_path_factory.mktemp("tenants"), f"127.0.0.1:{free_port()}"
    accounts = {word: account(cluster, word, "member") for word in SECRETS}
    accounts |= {name: account(cluster, "alpha", name) for name in ("unbound", "removed")}
    bind(cluster, "bravo", {"kind": "Group", "name": "people-of-b", "apiGroup": RBAC})
    for name, token in ("operator", OPERATOR), ("proxy", PROXY):
        (folder / name).write_text(token)
    with Kubefold(folder) as kubefold:
        pipeline = Pipeline(kubefold, kafka.address, f"tenants{free_port()}{int(time())}")
        pipeline.write(*log_of(int(time()) - START // 1000))
        worker = pipeline.worker("--web-token-file", folder / "operator")
        archiver = pipeline.start(
            *("archive", "--store", folder / "store", "--listen", address, "--worker-url", worker.url),
            *("--web-token-file", folder / "operator", "--auth-proxy-token-file", folder / "proxy"),
            *("--auth", "kubernetes", "--cluster", "home", "--log-level", "debug"),
            *("--kubeconfig", cluster.kubeconfig_for("page-server", SERVER_RIGHTS)),
        )
        url = f"http://{address}"
        eventually(lambda: scrape(f"{url}/readyz") and scrape(f"{worker.url}/readyz"), timeout=120)
        # These two lose their rights now, so that the other tests run while the server still remembers them.
        for name in "unbound", "removed":
            assert "alpha-train" in get(url, "jobs", accounts[name].token).data.decode()
        cluster.delete(accounts["unbound"].binding)
        cluster.delete(accounts["removed"].account)
        tokens = {name: each.token for name, each in accounts.items()}
        yield SimpleNamespace(
            url=url, worker=worker, tokens=tokens, revoked=monotonic(), archiver=archiver, folder=folder
        )


GROUPS = (
    "cluster_queue local_queue cohort workload namespace owner priority_class tenant label:team namespace_label:team"
)


def cases(me, other):
    """What a tenant might ask of each route, to learn the other's names."""
    queue, pool = {"name": "shared", "cluster": "home"}, {"name": "shared", "cluster": "home", "kind": "pool"}
    return {
        "status": [{}],
        "health": [{}],
        "queues": [{}, {"kind": "pool"}],
        "members": [queue, pool, {"name": f"{other}-queue", "cluster": "home"}],
        "timeline": [{}, {"name": f"{other}-queue"}],
        "experiments": [{}],
        "cost": [{"by": "namespace"}],
        "usage": [
            {"by": GROUPS.split()},
            {"by": ["pool", "namespace", "tenant", "label:alpha"], "format": "csv"},
            {"by": ["node", "owner"]},
            {"idle": "true"},
        ],
        "waits": [{"by": GROUPS.split()}],
        "jobs": [{}, {"cluster": "abroad"}],
        "why": [{"name": f"job/{me}-train"}, {"name": f"claim/{me}-claim"}, {"name": f"job/{other}-trai"}],
        "history": [{"name": f"workload/{me}-train"}, {"name": "resourcepool/shared"}, {"name": "wl/former-steady"}],
        "get": [{"kind": "workloads"}, {"kind": "clusterqueues"}, {"kind": "pods"}],
        "explain": [{"series": "kueue_admitted_active_workloads"}],
        "live/health": [{}],
        "live/queues": [{}],
        "live/experiments": [{}],
        "live/families": [{}],
        "live/series": [{"name": "kueue_cluster_queue_info"}],
    }


def given_away(server, token, path, parameters, words):
    """Those of the words that are in the answer, other than as an echo of the question."""
    response = get(server.url, path, token, **parameters)
    assert response.status in (200, 400, 403, 404), (path, parameters, response.data)
    text = response.data.decode()
    for value in parameters.values():
        for each in [value] if isinstance(value, str) else value:
            text = text.replace(each, "") if any(word in each for word in words) else text
    return [word for word in words if word in text]


@pytest.mark.parametrize(("me", "other"), [("alpha", "bravo"), ("bravo", "alpha")])
def test_no_route_gives_away_a_name(server, me, other):
    paths = get(server.url, "openapi.json").json()["paths"]
    assert {f"/api/v1/{path}" for path in cases(me, other)} == set(paths), "a new route needs cases here"
    asked = [(path, parameters) for path, each in cases(me, other).items() for parameters in each]
    with ThreadPoolExecutor(2) as threads:
        found = threads.map(lambda case: given_away(server, server.tokens[me], *case, SECRETS[me]), asked)
        assert [(case, words) for case, words in zip(asked, found, strict=True) if words] == []
    for path in cases(me, other):
        assert get(server.url, path).status == get(server.url, path, "made-up").status == 401
        if path.startswith(("live/", "explain")):
            assert get(server.url, path, server.tokens[me]).status == 403


def test_the_same_questions_show_the_operator_those_names(server):
    """Or the test above would prove nothing."""
    for path, each in cases("alpha", "bravo").items():
        if path not in ("status", "timeline", "live/health", "live/families"):
            assert any(given_away(server, OPERATOR, path, case, SECRETS["alpha"]) for case in each), path


def test_a_tenant_sees_their_own_jobs_and_the_others_as_amounts(server):
    def ask(path, **parameters):
        return get(server.url, path, server.tokens["alpha"], **parameters).json()

    user = "system:serviceaccount:alpha:member"
    assert ask("status") == {"user": user, "namespaces": ["alpha"], "live": False, "past": True}
    assert [row["name"] for row in ask("queues")["rows"]] == ["shared", "alpha-queue"]
    members = ask("members", name="shared", cluster="home")["rows"]
    assert [(row["name"], row["state"], row["resources"], row["reason"], row["message"]) for row in members] == [
        ("", "running", {GPU: 2}, "", ""),
        ("Job/alpha-train", "waiting", {GPU: 2}, "Pending", ""),
    ]
    assert "Preempted by another team's job" in " ".join(ask("why", name="job/alpha-train")["text"])
    rows = ask("usage", by=["cohort", "tenant", "namespace_label:team"])["rows"]
    assert {(row["cohort"], row["tenant"], row["namespace_label:team"]) for row in rows} == {
        ("everyone", "alpha-tenant", "alpha")
    }
    # A name that exists, and one that does not, get the same answer.
    real, made_up = (ask("why", name=f"job/{name}-steady", namespace=name)["error"] for name in ("bravo", "zzzzz"))
    assert real.replace("bravo", "zzzzz") == made_up


def test_the_rest_of_an_answer_is_only_for_one_who_may_see_it(server):
    resume = get(server.url, "jobs", server.tokens["alpha"], page_size=1).json()["page"]["continue"]
    assert get(server.url, "jobs", server.tokens["bravo"], **{"continue": resume}).status == 410
    assert len(get(server.url, "jobs", server.tokens["alpha"], **{"continue": resume}).json()["rows"]) == 2


def test_metrics_and_telemetry_are_the_operators(server):
    for url in f"{server.worker.url}/metrics", f"{server.worker.url}/api/v1/live/queues", f"{server.url}/telemetry":
        for token, status in (server.tokens["alpha"], 401), (PROXY, 401), (OPERATOR, 200):
            assert urllib3.request("GET", url, headers={"Authorization": f"Bearer {token}"}).status == status


def test_a_proxy_is_believed_only_if_it_proves_itself(server):
    claimed = {"X-Forwarded-User": "someone", "X-Forwarded-Groups": "staff, people-of-b"}
    assert get(server.url, "status", PROXY, headers=claimed).json()["namespaces"] == ["bravo"]
    assert get(server.url, "status", PROXY, headers={"X-Forwarded-User": "someone"}).json()["namespaces"] == []
    assert get(server.url, "status", server.tokens["alpha"], headers=claimed).json()["namespaces"] == ["alpha"]
    assert get(server.url, "status", headers=claimed).status == get(server.url, "status", PROXY).status == 401
    twice = urllib3.HTTPHeaderDict([("X-Forwarded-User", "admin"), *claimed.items()])
    assert get(server.url, "status", PROXY, headers=twice).status == 401


def test_a_tenant_signs_in_on_the_page(server, browser):
    browser.open(f"{server.url}/?view=queue&name=shared&cluster=home")
    browser.wait_for(".sign-in")
    browser.type("input", server.tokens["alpha"])
    browser.press("Enter", 13)
    assert "another team's job" in browser.wait_for("#holding td")[0]
    assert "alpha-train" in browser.texts("#waiting td")[0] and "bravo" not in browser.texts("body")[0]
    assert "Tables" not in browser.texts("nav")[0] and browser.faults() == []


def test_the_command_line_takes_a_tenants_token(server, kubefold):
    (token := server.folder / "alpha").write_text(server.tokens["alpha"] + "\n")
    listed = kubefold.run("jobs", "--server", server.url, "--token-file", token).stdout
    assert "alpha-train" in listed and "bravo" not in listed
    refused = kubefold.run("jobs", "--server", server.url)
    assert refused.returncode == 2 and "--token-file" in refused.stderr


def test_a_revoked_right_ends_within_a_minute(server):
    def has_ended():
        assert get(server.url, "status", server.tokens["unbound"]).json()["namespaces"] == []
        assert get(server.url, "status", server.tokens["removed"]).status == 401

    eventually(has_ended, timeout=server.revoked + 60 - monotonic(), interval=0.5)
    assert get(server.url, "jobs", server.tokens["unbound"]).json()["rows"] == []


def test_a_review_that_fails_denies_and_no_token_is_logged(server, cluster):
    fresh = account(cluster, "alpha", "late").token
    cluster.kubeconfig_for("page-server", SERVER_RIGHTS[:1])
    eventually(lambda: get(server.url, "status", PROXY, headers={"X-Forwarded-User": str(time())}).status == 503)
    response = get(server.url, "jobs", fresh)
    assert response.status == 503 and "alpha" not in response.data.decode()
    log = server.archiver.log()
    assert "grant kubefold that right" in log
    assert not any(token in log for token in (*server.tokens.values(), fresh, OPERATOR, PROXY))
