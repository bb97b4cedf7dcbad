"""The rules for paths in a workspace, which every tool follows."""
