"""The one kind of failure that is the user's to fix."""

import re

BAD_PATTERN = (re.error, OverflowError, RecursionError)
"""What `re.compile` raises for a user's pattern."""


class UserError(Exception):
    """Bad input or set-up. The message is one line that names the cause and the remedy; the command exits 2."""
