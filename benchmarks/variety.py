"""Gives simulated Workloads the variety of a real cluster's. A few templates would flatter caches and compression."""

import re
from hashlib import sha256

import orjson

from streams.local.simulation import Event, Simulation

_UID = re.compile(rb'"kueue.x-k8s.io/job-uid":"([^"]+)"')
_MEMORY = re.compile(rb'("memory":")(\d+)Gi"')


class VariedSimulation(Simulation):
    def events(self, until=None):
        return (Event(each.type, each.time, varied(each.body)) for each in super().events(until))

    def objects(self):
        return (orjson.loads(varied(orjson.dumps(each))) for each in super().objects())


def varied(body):
    """Every version of a Workload gets the same memory request, labels, image and messages, which are its own."""
    if not (uid := _UID.search(body)):
        return body
    digest = sha256(uid[1]).hexdigest().encode()
    share, user, project, build = (int(digest[start : start + 6], 16) for start in range(0, 24, 6))
    labels = b'"user":"u%d","project":"p%d","run":"%b",' % (user % 400, project % 60, digest[24:36])
    for old, new in (
        (uid[0], labels + uid[0]),
        (b":2.14.1", b":2.%d.%d-%b" % (build % 40, build % 7, sha256(b"%d" % (build % 3000)).hexdigest()[:7].encode())),
        (b"/data/checkpoints", b"/data/checkpoints/" + digest[24:36]),
        (b"insufficient unused quota", b"%d more needed: insufficient unused quota" % (1 + share % 64)),
        (b"Job finished", b"Job finished after %d steps" % (build % 100_000)),
    ):
        body = body.replace(old, new)
    return _MEMORY.sub(
        lambda match: b'%b%dMi"' % (match[1], int(match[2]) * 512 + share % 1024 * int(match[2]) // 2), body
    )
