"""Retinue's speed and size, beside its peers in the same run. docs/performance.md has the method."""


class BenchmarkError(Exception):
    """A figure could not be measured, or a program did not do the work that it was measured on."""
