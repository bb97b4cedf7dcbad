"""Generating for others: documents that arrive as text, their registry, and the history of generations."""
