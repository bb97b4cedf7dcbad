"""The check-and-fix loop, which tasks and syncs share."""
