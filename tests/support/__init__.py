"""Real servers and small helpers for the tests. Each module's docstring shows its use.

from tests.support import eventually, free_port, scrape
"""

import pytest

pytest.register_assert_rewrite("tests.support.process", "tests.support.stores")

from tests.support.process import eventually, free_port, scrape  # noqa: E402

__all__ = ["eventually", "free_port", "scrape"]
