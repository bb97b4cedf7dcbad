"""Ranked keyword search over the workspace."""
