"""Bounds on calls to an external host."""

from retinue.core.limits import MIB

ANSWER_SECONDS = 3.0
ANSWER_BYTES = 4 * MIB
# Of its own account of a failure, this much is shown.
COMPLAINT_BYTES = 500
