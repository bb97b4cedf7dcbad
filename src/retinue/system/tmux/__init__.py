"""tmux as a host of panes."""
