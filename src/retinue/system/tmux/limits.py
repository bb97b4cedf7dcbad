"""Bounds on calls to tmux."""

ANSWER_SECONDS = 3.0
# For a new server, which first reads the user's settings
START_SECONDS = 30.0
# After a person's last key. tmux counts whole seconds.
TYPING_SECONDS = 3
# A narrower pane is split into top and bottom
SIDE_BY_SIDE_COLUMNS = 160
