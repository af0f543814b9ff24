from streams.fold.system import System

SYSTEM = System(name="katib", table="experiments_by_status", kinds=(), metrics=())
