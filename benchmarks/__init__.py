"""Retinue's speed and size, beside its peers in one run. docs/reference/performance.md has the method."""


class BenchmarkError(Exception):
    """A figure could not be measured, or a program did not do the work that it was measured on."""
