"""Bounds on what an editor is sent."""

from retinue.core.limits import MIB

# Each side of a finished edit's diff. For a larger file, the call's result is shown.
DIFF_BYTES = 1 * MIB
"""Each side of a finished edit's diff. For a larger file, the editor shows the call's result."""
