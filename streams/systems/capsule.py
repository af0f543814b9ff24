from streams.fold.system import System

SYSTEM = System(name="capsule", table="pool_allocations", kinds=(), metrics=())
