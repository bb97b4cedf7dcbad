"""Retinue's own agent loop."""
