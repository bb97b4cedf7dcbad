"""Bounds on a snapshot of an API, and on comparing two."""

# Schemas inside each other in one model. What lies deeper counts as any value
SNAPSHOT_DEPTH = 64
"""Schemas inside each other in one model. What lies deeper counts as any value."""
# Removed times added things among which renames are looked for, in one place
RENAME_PAIRS = 40_000
"""Removed times added things among which renames are looked for, in one place."""
# Pairs of schemas that one comparison follows references into
COMPARED_PAIRS = 500_000
"""Pairs of schemas that one comparison follows references into."""
# Values or names that one change spells out
NAMED_VALUES = 8
"""Values or names that one change spells out."""
