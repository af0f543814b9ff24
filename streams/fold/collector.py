"""The garbage collector's settings for a process that folds."""

import gc


def collect_rarely() -> None:
    """Folding leaves no cycles behind, and with the default thresholds the state would be scanned again and again."""
    gc.set_threshold(200_000, 20, 50)
