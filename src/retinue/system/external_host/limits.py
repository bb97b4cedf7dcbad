"""Bounds on calls to an external host."""

from retinue.core.limits import MIB

ANSWER_SECONDS = 3.0
"""One call. The program's process group is then killed."""
ANSWER_BYTES = 4 * MIB
"""What it prints, on each stream. Likewise."""
# Of its own account of a failure, this much is shown.
COMPLAINT_BYTES = 500
"""What is shown of its own account of a failure."""
