"""A real Kubernetes control plane: etcd, kube-apiserver and, on request, kube-scheduler.

def test_on_the_shared_cluster(cluster, kubefold):    # objects: see tests/support/kubeapi.py
    crd = cluster.install_crd("kueue.x-k8s.io", "Workload", "workloads", ["v1beta2", "v1beta1"])
    namespace = cluster.create_namespace()
    kubefold.start("watch", "--kubeconfig", cluster.kubeconfig, ...)
    cluster.force_gone(crd)                           # whoever resumes a watch now gets 410
    cluster.remove_crd(crd)                           # and its objects

with ControlPlane(tmp_path) as cluster:               # a private one, to break
    cluster.kill_apiserver()
    cluster.start_apiserver()
    cluster.restore(cluster.snapshot())
    scheduler = cluster.start_scheduler()             # .url, .ca, .kill(), .start()

No controllers run, so nothing is garbage-collected and a deleted namespace stays. The shared cluster
keeps what earlier tests left in it.
"""

import shutil
import subprocess
import uuid
from pathlib import Path

import orjson

from tests.support.certs import Authority
from tests.support.kubeapi import ApiError, KubeApi, ref
from tests.support.process import Server, eventually, free_port, scrape
from tests.support.tools import tool

RBAC = "rbac.authorization.k8s.io"


class ControlPlane(KubeApi):
    def __init__(self, directory, apiserver_flags=()):
        self.directory = Path(directory).absolute()
        self.authority = Authority(self.directory)
        port = free_port()
        super().__init__(f"https://127.0.0.1:{port}", self.authority.ca, uuid.uuid4().hex)
        self.kubeconfig = self._write_kubeconfig("admin", {"token": self.token})
        self.scheduler = None
        identity = self.authority.issue("server")
        self._serving_flags = [
            "--bind-address=127.0.0.1",
            f"--tls-cert-file={identity.cert}",
            f"--tls-private-key-file={identity.key}",
        ]

        etcd_url, peer_url = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        self.etcd_url = etcd_url
        self._etcd_data = self.directory / "etcd"
        self._etcd_member_flags = [
            f"--data-dir={self._etcd_data}",
            f"--initial-advertise-peer-urls={peer_url}",
            f"--initial-cluster=default={peer_url}",
        ]
        self.etcd = Server(
            [
                tool("etcd"),
                *self._etcd_member_flags,
                f"--listen-client-urls={etcd_url}",
                f"--advertise-client-urls={etcd_url}",
                f"--listen-peer-urls={peer_url}",
                "--unsafe-no-fsync",
                # Without it, a watch on a quiet resource that names no version times out.
                "--experimental-watch-progress-notify-interval=1s",
            ],
            self.directory / "etcd.log",
            ready=lambda: scrape(f"{etcd_url}/health"),
        )

        tokens = self.directory / "tokens.csv"
        tokens.write_text(f"{self.token},admin,1,system:masters\n")
        self.apiserver = Server(
            [
                tool("kube-apiserver"),
                *self._serving_flags,
                f"--secure-port={port}",
                "--advertise-address=127.0.0.1",
                f"--etcd-servers={etcd_url}",
                f"--token-auth-file={tokens}",
                f"--client-ca-file={self.ca}",
                "--authorization-mode=RBAC",
                f"--service-account-issuer={self.url}",
                f"--service-account-key-file={identity.cert}",
                f"--service-account-signing-key-file={identity.key}",
                "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
                "--service-cluster-ip-range=10.96.0.0/24",
                "--endpoint-reconciler-type=none",
                "--shutdown-watch-termination-grace-period=2s",
                *apiserver_flags,
            ],
            self.directory / "apiserver.log",
            ready=lambda: self.send("GET", "/readyz") and self.request("GET", "/api/v1/namespaces/default"),
        )

    def start(self):
        try:
            self.etcd.start()
            self.start_apiserver()
        except BaseException:
            self.stop()
            raise
        return self

    def stop(self):
        for server in self.scheduler, self.apiserver, self.etcd:
            if server:
                server.kill()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    def kill_apiserver(self):
        self.apiserver.kill()

    def start_apiserver(self):
        self.apiserver.start()

    def start_scheduler(self):
        """Start it unless it runs. `scrape(f"{scheduler.url}/metrics", ca=scheduler.ca)` needs no token."""
        if not self.scheduler:
            port = free_port()
            url = f"https://127.0.0.1:{port}"
            self.scheduler = Server(
                [
                    tool("kube-scheduler"),
                    *self._serving_flags,
                    f"--secure-port={port}",
                    f"--kubeconfig={self.kubeconfig}",
                    "--leader-elect=false",
                    "--authorization-always-allow-paths=/healthz,/readyz,/livez,/metrics",
                ],
                self.directory / "scheduler.log",
                ready=lambda: scrape(f"{url}/readyz", ca=self.ca),
            )
            self.scheduler.url, self.scheduler.ca = url, self.ca
        return self.scheduler.start()

    def etcdctl(self, *args):
        return _output([tool("etcdctl"), f"--endpoints={self.etcd_url}", *args])

    def snapshot(self):
        """Back etcd up, and return the file."""
        path = self.directory / f"snapshot-{uuid.uuid4().hex}.db"
        self.etcdctl("snapshot", "save", path)
        return path

    def restore(self, snapshot):
        """Restart from a backup, which takes objects and resource versions back in time."""
        self.kill_apiserver()
        self.etcd.kill()
        shutil.rmtree(self._etcd_data)
        self.etcdctl("snapshot", "restore", snapshot, *self._etcd_member_flags)
        self.start()

    def kubectl(self, *args, input=None):
        """Run kubectl as the administrator, and return what it printed."""
        options = [f"--kubeconfig={self.kubeconfig}", f"--cache-dir={self.directory / 'kubectl'}"]
        return _output([tool("kubectl"), *options, *args], input)

    def apply(self, files):
        """Apply one manifest file or several, and wait until the CRDs among them are served."""
        files = [files] if isinstance(files, str | Path) else files
        applied = self.kubectl(
            "apply",
            "--server-side",
            "--force-conflicts",
            "-o=name",
            *(f"--filename={file}" for file in files),
        )
        for kind, _, name in (line.partition("/") for line in applied.split()):
            if kind.startswith("customresourcedefinition"):
                self._wait_until_served(self.get(_crd_ref(name)))

    def create_namespace(self, name=None):
        """Make sure that the namespace exists, and return its name. The default is a new one."""
        name = name or f"test-{uuid.uuid4().hex[:8]}"
        self._put(ref("v1", "Namespace", name))
        return name

    def install_crd(self, group, kind, plural, versions=("v1",), namespaced=True, status=True):
        """Create or replace a CRD that accepts any fields. It stores the first of `versions`."""
        versions = [versions] if isinstance(versions, str) else versions
        schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
        spec = {
            "group": group,
            "names": {"kind": kind, "plural": plural},
            "scope": "Namespaced" if namespaced else "Cluster",
            "versions": [
                {
                    "name": version,
                    "served": True,
                    "storage": version == versions[0],
                    "schema": {"openAPIV3Schema": schema},
                    "subresources": {"status": {}} if status else {},
                }
                for version in versions
            ],
        }
        crd = self._put(_crd_ref(f"{plural}.{group}") | {"spec": spec})
        self._wait_until_served(crd)
        return crd

    def remove_crd(self, crd):
        """Delete a CRD and its objects. Like `force_gone`, it takes the CRD or its name, PLURAL.GROUP."""
        crd = self.get(_crd_ref(crd))
        self.delete(crd)
        for path in self._path_of(crd), *_collections(crd):
            eventually(lambda path=path: self._is_missing(path))
        self._resources.clear()

    def force_gone(self, crd):
        """End the watches on a CRD and drop its history: editing it makes the server build a new cache."""
        crd = self.get(_crd_ref(crd))
        collection = _collections(crd)[0]
        version = self.request("GET", f"{collection}?limit=1")["metadata"]["resourceVersion"]
        self.patch(crd, {"spec": {"names": {"shortNames": [f"x{uuid.uuid4().hex[:8]}"]}}})
        watch = f"{collection}?watch=true&timeoutSeconds=1&resourceVersion={version}"
        eventually(lambda: b'"code":410' in self.send("GET", watch).data)

    def kubeconfig_for(self, name, rules=None, namespace=None):
        """A kubeconfig for the user `name` or, given `namespace`, for the ServiceAccount of that name.

        `rules` are a ClusterRole's, and replace those of an earlier call. Without them the
        subject has only the rights granted elsewhere, by a chart for example.
        """
        if namespace:
            account = self._put(ref("v1", "ServiceAccount", name, self.create_namespace(namespace)))
            issued = self.request("POST", f"{self._path_of(account)}/token", {"spec": {}})
            user, credentials = (
                f"system:serviceaccount:{namespace}:{name}",
                {"token": issued["status"]["token"]},
            )
        else:
            identity = self.authority.issue(name)
            user, credentials = (
                name,
                {"client-certificate": str(identity.cert), "client-key": str(identity.key)},
            )
        if rules is not None:
            role = f"test:{user}"
            self._put(ref(f"{RBAC}/v1", "ClusterRole", role) | {"rules": rules})
            binding = {
                "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": role},
                "subjects": [{"apiGroup": RBAC, "kind": "User", "name": user}],
            }
            self._put(ref(f"{RBAC}/v1", "ClusterRoleBinding", role) | binding)
        return self._write_kubeconfig(f"{namespace or 'user'}.{name}", credentials)

    def _put(self, obj):
        try:
            return self.create(obj)
        except ApiError as error:
            if error.status != 409:
                raise
            return self.patch(obj, obj)

    def _is_missing(self, path):
        try:
            self.request("GET", path)
        except ApiError as error:
            return error.status == 404
        return False

    def _wait_until_served(self, crd):
        self._resources.clear()
        spec = crd["spec"]
        for version in _served_versions(crd):
            eventually(lambda version=version: self.path(f"{spec['group']}/{version}", spec["names"]["kind"]))
        # For five seconds after a CRD is established, the server holds up each create for two.
        conditions = self.get(crd)["status"]["conditions"]
        backdated = [each | {"lastTransitionTime": "2020-01-01T00:00:00Z"} for each in conditions]
        self.patch_status(crd, {"conditions": backdated})
        # A list of any version is answered from the watch cache, which takes a moment longer to be ready.
        eventually(lambda: self.request("GET", f"{_collections(crd)[0]}?resourceVersion=0"))

    def _write_kubeconfig(self, name, credentials):
        path = self.directory / f"{name}.kubeconfig"
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": {"server": self.url, "certificate-authority": str(self.ca)}}],
            "users": [{"name": name, "user": credentials}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": name}}],
            "current-context": "test",
        }
        path.write_bytes(orjson.dumps(config, option=orjson.OPT_INDENT_2))
        return path


def _crd_ref(crd):
    name = crd if isinstance(crd, str) else crd["metadata"]["name"]
    return ref("apiextensions.k8s.io/v1", "CustomResourceDefinition", name)


def _served_versions(crd):
    """The stored version first."""
    versions = sorted(crd["spec"]["versions"], key=lambda version: not version["storage"])
    return [version["name"] for version in versions if version["served"]]


def _collections(crd):
    spec = crd["spec"]
    return [f"/apis/{spec['group']}/{version}/{spec['names']['plural']}" for version in _served_versions(crd)]


def _output(command, input=None):
    done = subprocess.run(command, input=input or "", capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout
