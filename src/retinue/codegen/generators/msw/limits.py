"""Limits on the search for sample data."""

CANDIDATES = 40
"""The values tried for one member of a union or one operand of a condition, before the search moves on."""
VARIATIONS = 3
"""The alternative values tried for one property or item while the others stay the same."""
CYCLE_DEPTH = 12
"""The references followed within a cycle. The search goes no deeper."""
OPTIONAL_VALUES = 400
"""The values that an optional property may hold. A larger property is left out of the sample."""
SAMPLE_VALUES = 20_000
"""The values in one sample, including those of the samples that it calls. A larger sample is not used."""
STRING_CHARACTERS = 10_000
"""The length of a generated string. A schema that requires a longer one gets a warning."""
ARRAY_ITEMS = 1_000
"""The length of a generated array. A schema that requires a longer one gets a warning."""
PATTERN_DRAWS = 80
"""The random strings generated from one pattern before the search gives up on it."""
