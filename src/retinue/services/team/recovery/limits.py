"""Bounds on snapshots, and on restoring them."""

from retinue.core.limits import MIB

# One for each life of a server
SNAPSHOTS = 20
SNAPSHOT_BYTES = 4 * MIB
# A member that turns idle renews an older one.
SNAPSHOT_SECONDS = 60
# A server that has lost panes or agents must live this long before its snapshot loses them.
SHRINK_SECONDS = 120
# For another process's snapshot, and for another restore
CAPTURE_LOCK_SECONDS = 5.0
RESTORE_LOCK_SECONDS = 120.0
# For the resumed agents to take their seats
RETURN_SECONDS = 60.0
RELAUNCH_CHARACTERS = 4000
