"""Events in, exposition out.

assert fold(added(experiment), deleted(experiment)) == {'katib_experiment_created_total{namespace="a"}': 1, ...}
"""

import pytest

pytest.register_assert_rewrite("streams.testing")

from streams.testing import START, added, deleted, exposition, fold, heartbeat, modified, seen, series, to_records  # noqa: E402

__all__ = ["START", "added", "deleted", "exposition", "fold", "heartbeat", "modified", "seen", "series", "to_records"]
