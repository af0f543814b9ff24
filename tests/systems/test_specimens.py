"""The objects that the tests build are ones that a cluster can hold."""

from pathlib import Path

import pytest

from tests.support.cluster import ControlPlane
from tests.support.folding import added, fold
from tests.support.specimens import SPECIMENS

CRDS = Path(__file__).parents[3] / "shared" / "crds"


@pytest.mark.skipif(not CRDS.is_dir(), reason="upstream's CRDs are not in ../shared/crds")
def test_upstream_schemas_accept_them_and_keep_all_that_is_folded(tmp_path):
    with ControlPlane(tmp_path) as cluster:
        cluster.apply([path for system in ("katib", "capsule", "nfd") for path in (CRDS / system).glob("*.yaml")])
        held = []
        for obj in SPECIMENS.values():
            namespace = cluster.create_namespace(obj["metadata"].get("namespace", "default"))
            path = cluster.path(obj["apiVersion"], obj["kind"], namespace)
            created = cluster.request("POST", f"{path}?fieldValidation=Strict", obj)
            if "status" in obj:
                status = f"{path}/{obj['metadata']['name']}/status?fieldValidation=Strict"
                created = cluster.request("PATCH", status, {"status": obj["status"]})
            created["metadata"]["creationTimestamp"] = obj["metadata"].get("creationTimestamp")
            held.append(created)
    assert fold(*map(added, held)) == fold(*map(added, SPECIMENS.values()))
