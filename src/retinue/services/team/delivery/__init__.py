"""Delivering a request to a member's pane exactly once."""
