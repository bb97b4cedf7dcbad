"""The bounds on extensions. Each is listed in docs/limits.md."""

from retinue.core.limits import MIB

EXTENSION_FILES = 10_000
EXTENSION_BYTES = 256 * MIB
CHANGE_LOCK_SECONDS = 30
HOOKS_SECONDS = 5
HOOK_OUTPUT_BYTES = 1 * MIB
WAITING_COMMITS = 1_000
COMPLAINT_BYTES = 500
