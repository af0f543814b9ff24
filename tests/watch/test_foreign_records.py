"""Records under a watcher's cluster name that are not of its cluster."""

import orjson

from streams.sequence import codec, records
from tests.support import katib
from tests.support.streams import ScriptedWatcher
from tests.support.watching import WatchedLog, created, experiment, gaps, install, live, watched


def test_publish_refuses_them_and_watchers_mend_what_gets_in_anyway(cluster, kubefold, kafka, prefix, pipeline):
    install(cluster)
    log, namespace = WatchedLog(kubefold, kafka.address, prefix), cluster.create_namespace()
    cluster.create(experiment("old", namespace))
    first = log.watch(cluster.kubeconfig)
    log.expect({watched(): 1, live(namespace): 1})
    second = log.watch(cluster.kubeconfig)

    # Another cluster's, with later resourceVersions, and an epoch that is later too.
    stranger = ScriptedWatcher(epoch=4_000_000_000_000)
    foreign = stranger.list(10**9, [katib.experiment("theirs", namespace="elsewhere")], restored=True)
    export, dump = codec.encode_lines(foreign).decode(), orjson.dumps(katib.experiment()).decode()
    for text in export, dump:
        assert "belongs to a watcher" in pipeline.run("publish", "-", input=text, status=2).stderr
    pipeline.run("publish", "-", input=pipeline.run("export").stdout)
    log.expect({live(namespace): 1, gaps(): 0})

    log.write(*foreign)
    cluster.create(experiment("new", namespace))
    log.expect({live(namespace): 2, live("elsewhere"): None})
    cluster.create(experiment("later", namespace))
    log.expect({live(namespace): 3})
    assert (first.stop(), second.stop()) == (0, 0)
    assert 1 <= log.series()[gaps()] <= 2
    assert len({start.restores for start in log.records(records.ListStart) if start.origin} - {0}) == 1

    # One that starts reads what was written while it was away.
    log.write(records.Retired(v=1, cluster="", system="katib", time=0))
    log.expect({live(namespace): None})
    log.watch(cluster.kubeconfig)
    log.expect({live(namespace): 3, watched(): 1})
    before = log.series().get(created(namespace), 0)
    cluster.create(experiment("last", namespace))
    log.expect({created(namespace): before + 1})
