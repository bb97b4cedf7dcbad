"""Bounds on the search for sample data."""

# Values and checks spent on one model. Then a plainer sample is tried, and then there is a warning.
SEARCH_STEPS = 50_000
"""Values and checks spent on one model. Then a plainer sample is tried, and then there is a warning."""
# Values tried for one member of a union, or for one operand of a condition
CANDIDATES = 40
"""Values tried for one member of a union or condition."""
# Other values tried for one property
VARIATIONS = 3
"""Other values tried for one property."""
# References followed within a cycle
CYCLE_DEPTH = 12
"""References followed within a cycle."""
# An optional property that would hold more values is left out
OPTIONAL_VALUES = 400
"""Values in an optional property. A larger one is left out."""
# Values in one sample, with those of the samples that it calls
SAMPLE_VALUES = 20_000
"""Values in one sample."""
# The longest string and the longest array
STRING_CHARACTERS = 10_000
"""A string."""
ARRAY_ITEMS = 1_000
"""An array."""
# Strings drawn from a pattern, and the steps of drawing or matching one
PATTERN_DRAWS = 80
"""Strings drawn from a pattern."""
PATTERN_STEPS = 100_000
"""The steps of drawing or matching one."""
