from streams.fold.system import System


def system() -> System:
    return System(name="sampled", table="sampled_totals", kinds=(), metrics=())
