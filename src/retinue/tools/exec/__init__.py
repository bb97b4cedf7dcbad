"""The `exec` tool, and the sandbox policy for its commands."""
