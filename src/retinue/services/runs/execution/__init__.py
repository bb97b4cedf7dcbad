"""Executing a claimed run in this process."""
