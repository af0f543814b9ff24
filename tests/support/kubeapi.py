"""A small, fast client for a Kubernetes API server. `ControlPlane` is one.

An object is named by any dict that has its apiVersion, kind and metadata, such as the one `create` returned:

pod = cluster.create({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "spec": ...})
cluster.patch(pod, {"metadata": {"labels": {"team": "ml"}}})    # a JSON merge patch
cluster.patch_status(pod, {"phase": "Running"})
cluster.get(ref("v1", "Pod", "a", namespace="default"))
cluster.list("v1", "Pod")                                       # of all namespaces, unless given one
cluster.delete(pod)

A refusal raises ApiError, with `.status`. One client may be used from several threads.
"""

import orjson
import urllib3

from streams.tls import client_context


class ApiError(AssertionError):
    """An AssertionError, so that `eventually` retries it."""

    def __init__(self, status, message):
        super().__init__(f"{status}: {message}")
        self.status = status


def ref(api_version, kind, name, namespace=None):
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata}


class KubeApi:
    def __init__(self, url, ca, token):
        self.url = url
        self.ca = ca
        self.token = token
        self._http = urllib3.connection_from_url(
            url, ssl_context=client_context(ca), maxsize=16, retries=False, timeout=60
        )
        self._resources = {}

    def create(self, obj):
        """Note that the server drops `status` here when the kind has a status subresource."""
        namespace = obj["metadata"].get("namespace", "default")
        return self.request("POST", self.path(obj["apiVersion"], obj["kind"], namespace), obj)

    def get(self, obj):
        return self.request("GET", self._path_of(obj))

    def patch(self, obj, changes):
        return self.request("PATCH", self._path_of(obj), changes)

    def patch_status(self, obj, status):
        return self.request("PATCH", f"{self._path_of(obj)}/status", {"status": status})

    def delete(self, obj):
        """Delete with no grace period, since no kubelet would finish a Pod's deletion."""
        return self.request("DELETE", f"{self._path_of(obj)}?gracePeriodSeconds=0")

    def list(self, api_version, kind, namespace=None):
        items = self.request("GET", self.path(api_version, kind, namespace))["items"]
        return [{"apiVersion": api_version, "kind": kind} | item for item in items]

    def path(self, api_version, kind, namespace=None):
        """The URL path of a kind's collection."""
        root = f"/apis/{api_version}" if "/" in api_version else f"/api/{api_version}"
        if (root, kind) not in self._resources:
            served = self.request("GET", root)["resources"]
            self._resources |= {(root, each["kind"]): each for each in served if "/" not in each["name"]}
        resource = self._resources.get((root, kind))
        if not resource:
            raise ApiError(404, f"{api_version} has no kind {kind}")
        scope = f"/namespaces/{namespace}" if namespace and resource["namespaced"] else ""
        return f"{root}{scope}/{resource['name']}"

    def request(self, method, path, body=None):
        """Any other call that answers with JSON."""
        return orjson.loads(self.send(method, path, body).data)

    def send(self, method, path, body=None):
        headers = {
            "Authorization": f"Bearer {self.token}",
            "Content-Type": "application/merge-patch+json" if method == "PATCH" else "application/json",
        }
        try:
            response = self._http.urlopen(method, path, None if body is None else orjson.dumps(body), headers)
        except urllib3.exceptions.HTTPError as error:
            raise ConnectionError(f"{method} {path}: {error}") from None
        if response.status >= 300:
            raise ApiError(response.status, f"{method} {path}: {response.data[:1000].decode(errors='replace')}")
        return response

    def _path_of(self, obj):
        metadata = obj["metadata"]
        collection = self.path(obj["apiVersion"], obj["kind"], metadata.get("namespace", "default"))
        return f"{collection}/{metadata['name']}"
