"""Replacing this installation with a later one."""
