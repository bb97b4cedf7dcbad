"""A program of the user's as a host of panes."""
