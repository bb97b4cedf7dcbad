"""The bounds on extensions. Each is listed in docs/limits.md."""

from retinue.core.limits import MIB

EXTENSION_FILES = 10_000
"""The files and folders of one extension."""
EXTENSION_BYTES = 256 * MIB
"""Their size in all."""
CHANGE_LOCK_SECONDS = 30
"""The wait for another process that changes the extensions."""
HOOKS_SECONDS = 5
"""All hooks together, for one batch of events. Their process groups are then killed."""
HOOK_OUTPUT_BYTES = 1 * MIB
"""What a hook writes to standard error. Likewise."""
WAITING_COMMITS = 1_000
"""Commits whose events make one batch. Older ones are dropped, and that is reported."""
COMPLAINT_BYTES = 500
"""What is kept of a failed hook's standard error."""
