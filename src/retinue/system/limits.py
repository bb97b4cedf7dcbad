"""Limits on child processes."""

GRACE_SECONDS = 0.2
"""The time that a process gets between SIGTERM and SIGKILL."""
KILL_SECONDS = 0.3
"""The wait for a killed process to exit. One that is stuck in the kernel runs no more of its own code."""
RECOVERY_KILL_SECONDS = 5.0
"""The wait for killed processes after a crash, and before an agent program is reported to have survived."""
EXIT_POLL_SECONDS = 0.002
"""The time between two checks of whether a process has exited."""
PID_REUSE_SECONDS = 2.0
"""The time within which process ids are assumed not to be reused, so a short command needs no full scan."""
SCAN_ROUNDS = 8
"""The most scans of the process table in one search. Each finds what was forked during the last."""
EXEC_SECONDS = 0.05
"""The wait for a process in the middle of exec to show its environment."""

LINE_BYTES = 16 * 1024 * 1024
"""The longest line that `readline` accepts from a supervised process."""
PIPE_BYTES = 1024 * 1024
"""The most that is read from a pipe after its process has ended, which is all that a pipe can hold."""
READ_BYTES = 64 * 1024
"""The size of one read from a pipe."""

TMUX_ANSWER_SECONDS = 3.0
"""The time that one call to tmux may take. After a timeout, the state of the server's panes is unknown."""
NOTIFY_SECONDS = 30.0
"""The time that the user's `notify` command may take before it is killed."""
