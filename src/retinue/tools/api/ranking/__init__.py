"""Ranks operations against a query in everyday words."""
