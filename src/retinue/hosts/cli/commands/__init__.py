"""The subcommands. Each returns its exit code."""
