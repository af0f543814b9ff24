"""One well-filled object of each kind that Katib, Capsule, NFD and the scheduler fold."""

from tests.support import capsule, katib, nfd, pods

_CPU = {"cpu": "2"}
_READY = {"Ready": True}

SPECIMENS = {
    obj["kind"]: obj
    for obj in [
        katib.experiment("tune", *katib.SUCCEEDED),
        katib.trial("tune-1", *katib.FAILED),
        capsule.pool(
            hard=_CPU,
            used=_CPU,
            available={"cpu": "0"},
            claims={"team-a": [_CPU]},
            exhaustions={"cpu": {"requesting": "3", "available": "1"}},
            conditions=_READY,
        ),
        capsule.claim(assigned="shared", conditions=_READY),
        capsule.tenant("oil", {"team-a": _READY}, conditions=_READY, max_namespaces=3, quotas=[_CPU]),
        capsule.resource_quota("team-a", _CPU),
        nfd.node(labels={"gpu": "true"}, resources={"slots": "4"}, taints=["example.com/gpu=true:NoSchedule"]),
        nfd.node_feature(modules=["nvidia"]),
        nfd.rule(),
        nfd.group(nodes=["a"]),
        pods.pod(gates=["example.com/quota"]),
    ]
}
