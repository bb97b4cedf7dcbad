"""Generating for the server's callers: uploaded documents, their registry, and past generations."""
