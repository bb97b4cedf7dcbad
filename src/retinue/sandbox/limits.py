"""Limits on a sandbox and its proxy."""

MEMORY_SHARE = 0.8
"""The part of the machine's memory that a sandbox's processes may use. `memory_mb` overrides it."""
TEMPORARY_SHARE = 0.5
"""The part of the machine's memory that its private files may fill. `temporary_mb` overrides it."""
PROCESSES = 8192
"""The most processes and threads in a sandbox. `processes` overrides it."""
MEMORY_POLL_SECONDS = 0.25
"""The time between two checks of a sandbox's memory."""
CLOSE_SECONDS = 1.0
"""The wait for a sandbox's processes to end by themselves, after which each is found and killed."""

SCANNED_ENTRIES = 500_000
"""The most files and folders that are searched for what to guard. With more, nothing is run."""
LINK_SCAN_ENTRIES = 20_000
"""The most entries that are examined for symlinked settings, or for secrets in an unconfined search."""
GUARDED_PATHS = 5000
"""The most paths that can be guarded in one sandbox, with a mount each. With more, nothing is run."""
SETTLED_SECONDS = 2.0
"""How long a folder must be unchanged for its listing to be used again."""
RESCAN_SECONDS = 0.1
"""After a longer call, the workspace is searched for secret files that were saved meanwhile."""
SETTINGS_BYTES = 1024 * 1024
"""The most that is read of a tool's settings, or of a secret file."""
COPIED_FILES = 10_000
"""The most ignored files that are copied into a new worktree. With more, it is not made."""
COPIED_BYTES = 1024 * 1024 * 1024
"""The most that those files may hold together."""

FORWARDED_PORTS = 100
"""The most loopback ports that are forwarded into one sandbox."""
CONNECTIONS = 256
"""The most connections open at once to the proxy, or to one forwarded port. Further ones wait."""
CONNECT_SECONDS = 30.0
"""The time in which a host or an upstream proxy must take a connection."""
ADDRESS_SECONDS = 3.0
"""The time after which a host's next address is tried."""
HEAD_BYTES = 64 * 1024
"""The longest head of a request to the proxy, or of a response."""
RECORDED_HOSTS = 1000
"""The most hosts that one sandbox may ask for. Further ones are refused."""
PENDING_HOSTS = 8
"""The most hosts that wait for approval at once. Further ones are refused."""

EXPLAINED_LINES = 50
"""The most error lines of a failed command that are examined for a refused path."""
EXPLAINED_CHARACTERS = 2000
"""How much of each such line is examined."""
EXPLAINED_HOSTS = 3
"""The most refusals of hosts that one call's result explains."""
