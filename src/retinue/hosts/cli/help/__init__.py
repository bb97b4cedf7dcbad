"""Examples and shell completion, which are imported only for `--help` and for completing."""
