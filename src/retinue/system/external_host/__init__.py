"""A user's program as a host of panes."""
