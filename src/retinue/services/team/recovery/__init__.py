"""Bringing a team back after its tmux server has gone."""
