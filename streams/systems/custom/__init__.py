from dataclasses import dataclass

from streams.fold.system import System


@dataclass(frozen=True)
class Config:
    digest: str = ""


NO_CONFIG = Config()


def system(config: Config) -> System:
    return System(name="custom", table="custom_resources", kinds=(), metrics=())


def load_config(files: dict[str, bytes]) -> Config:
    return NO_CONFIG
