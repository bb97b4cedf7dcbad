"""Limits on snapshots."""

from retinue.core.limits import MIB

SNAPSHOT_FILE_BYTES = 64 * MIB
"""A larger file is left out of snapshots."""
BASELINE_BYTES = 2048 * MIB
"""The most that is copied of a working tree's files that git does not have. Further ones are left out."""
SNAPSHOT_ENTRIES = 500_000
"""The most files and folders in a snapshot. With more, a run stops before its first command."""
BATCH_BYTES = 32 * MIB
"""About this much of the changed files' content is in memory at once."""

SETTLED_SECONDS = 0.02
"""A file that is newer than this is read again next time, since a second change could have the same time."""
COARSE_SETTLED_SECONDS = 2.0
"""The same, on a file system that keeps only whole seconds."""
SLICE_SECONDS = 0.05
"""A long scan lets other work go on this often."""

TURN_SECONDS = 3600.0
"""The longest wait for other runs' calls in the same checkout. The run is then interrupted."""
UNDO_WAIT_SECONDS = 10.0
"""The same wait for `undo`, which then fails."""
QUIET_WAIT_SECONDS = 1.0
"""A wait for a turn that is longer than this is noted."""
HEARTBEAT_SECONDS = 1.0
"""An open call says this often that it is alive. A change well after its last beat may be the user's."""
