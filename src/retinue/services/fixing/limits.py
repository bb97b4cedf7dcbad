"""Bounds on the check-and-fix loop."""

from retinue.core.limits import MIB

CHECK_OUTPUT_CHARACTERS = 8000
"""The length of a check's output in a report or a prompt, after trimming. The ledger has more."""
BRIEF_CHARACTERS = 60_000
"""The length of each quoted part of a prompt, such as a diff or the failures. The rest is cut."""
SCANNED_FILE_BYTES = 4 * MIB
"""The size of a file that is searched for suppressions. A larger one is skipped."""
FLAG_CHARACTERS = 200
"""The length of the line that a flag quotes. A longer one is cut."""
