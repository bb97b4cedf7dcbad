"""Tasks: runs that work in their own worktree until the checks pass, and whose work can then land."""
