"""A team in tmux."""
