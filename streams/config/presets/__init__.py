"""Ready-made configurations. Each is an ordinary file in this folder, which users can print and copy."""

from collections.abc import Iterable
from pathlib import Path

from streams.errors import UserError

_FOLDER = Path(__file__).parent


def preset_names() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("*.yaml"))


def preset_files(names: Iterable[str]) -> dict[str, bytes]:
    """As `load_config` takes them."""
    files = {}
    for name in names:
        if name not in preset_names():
            raise UserError(f"there is no preset {name!r}: choose from {', '.join(preset_names())}")
        files[f"preset {name}"] = (_FOLDER / f"{name}.yaml").read_bytes()
    return files
