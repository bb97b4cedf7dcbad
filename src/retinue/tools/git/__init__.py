"""The `git_diff` and `git_status` tools."""
