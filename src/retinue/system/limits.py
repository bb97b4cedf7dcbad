"""Bounds on child processes."""

# Between SIGTERM and SIGKILL
GRACE_SECONDS = 0.2
"""From SIGTERM to SIGKILL."""
# For a killed process to go. One that is stuck in the kernel runs no more of its own code.
KILL_SECONDS = 0.3
"""For a killed process to go."""
# The same after a crash, and before an agent program is reported to have survived
RECOVERY_KILL_SECONDS = 5.0
"""The same, after a crash, and before an agent program counts as having survived."""
EXIT_POLL_SECONDS = 0.002
"""The time between two looks at it."""
# Process ids are taken not to wrap around this quickly, so a short command needs no full scan
PID_REUSE_SECONDS = 2.0
"""Process ids are taken not to wrap around faster."""
# Looks at the process table in one search, each for what was forked during the last
SCAN_ROUNDS = 8
"""Looks at the process table in one search."""
# For a process in the middle of exec to show its environment
EXEC_SECONDS = 0.05
"""For a starting process to show its environment."""

# The longest line that `readline` takes from a supervised process
LINE_BYTES = 16 * 1024 * 1024
"""One line from a supervised process."""
# The most that a pipe can hold
PIPE_BYTES = 1024 * 1024
"""What is read from a pipe after its process has ended."""
READ_BYTES = 64 * 1024
"""One read from a pipe."""

# The user's `notify` command
NOTIFY_SECONDS = 30.0
"""The user's `notify` command, which is then killed."""
# Open at once from a confined command to one granted port. Further ones wait.
RELAYED_CONNECTIONS = 128
"""Open at once from a confined command to one granted port. Further ones wait."""
# Entries of the machine's /tmp that are looked at for folders to show a confined command
LINKED_ENTRIES = 5000
"""Entries of the machine's `/tmp` that are looked at for folders to show a confined command."""
