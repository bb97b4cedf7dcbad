"""Bounds on calls to tmux."""

ANSWER_SECONDS = 3.0
"""One call. After it, nothing is known of the server's panes."""
# For a new server, which first reads the user's settings
START_SECONDS = 30.0
"""The call that starts a server, which first reads your tmux settings."""
# After a person's last key. tmux counts whole seconds.
TYPING_SECONDS = 3
"""How long after a person's last key nothing is pasted."""
# A narrower pane is split into top and bottom
SIDE_BY_SIDE_COLUMNS = 160
"""A narrower pane is split into top and bottom."""
