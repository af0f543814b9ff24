"""Progress bars."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress(total: int | None, description: str, unit: str = "records") -> Iterator[Callable[[int], object]]:
    """Gives `advance(n)`. A bar shows only on a terminal, once the work has taken half a second."""
    if not sys.stderr.isatty():
        yield int
        return
    from tqdm import tqdm

    with tqdm(total=total, desc=description, unit=f" {unit}", unit_scale=True, leave=False, delay=0.5) as bar:
        yield bar.update
