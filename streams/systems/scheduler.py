from streams.fold.system import System

SYSTEM = System(name="scheduler", table="pod_scheduling", kinds=(), metrics=())
