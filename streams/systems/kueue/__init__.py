from streams.fold.system import System


def system(*, local_queues: bool) -> System:
    return System(name="kueue", table="admitted_workloads", kinds=(), metrics=())
