"""Bounds on snapshots, and on restoring them."""

from retinue.core.limits import MIB

# One for each life of a server
SNAPSHOTS = 20
"""Snapshots that are kept, one for each life of a server. The oldest goes."""
SNAPSHOT_BYTES = 4 * MIB
"""One snapshot. A larger one is not written."""
# A member that turns idle renews an older one.
SNAPSHOT_SECONDS = 60
"""The age at which a member that turns idle renews the snapshots."""
# A server that has lost panes or agents must live this long before its snapshot loses them.
SHRINK_SECONDS = 120
"""How long a server must outlive a pane or an agent before its snapshot loses it."""
# For another process's snapshot, and for another restore
CAPTURE_LOCK_SECONDS = 5.0
"""The wait for another process's snapshot."""
RESTORE_LOCK_SECONDS = 120.0
"""The wait for another restore."""
# For the resumed agents to take their seats
RETURN_SECONDS = 60.0
"""The wait for resumed members to be back in their panes."""
RELAUNCH_CHARACTERS = 4000
"""A command to relaunch. A longer one is refused."""
