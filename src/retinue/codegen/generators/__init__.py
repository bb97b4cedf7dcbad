"""The stock generators."""
