from streams.fold.system import System

SYSTEM = System(name="nfd", table="node_features", kinds=(), metrics=())
