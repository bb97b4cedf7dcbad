"""Bounds on a document's files."""

from retinue.core.limits import MIB

# One file, as it is stored
FILE_BYTES = 256 * MIB
# Objects and lists inside each other.
NESTING_LEVELS = 1000
# Python refuses to convert longer integers, as that takes quadratic time.
INTEGER_DIGITS = 4300
# What YAML aliases may add to one file, counting 64 bytes for each value besides its text
ALIAS_BYTES = 128 * MIB
# Values that `convert` copies in place of references that OpenAPI does not allow
INLINED_VALUES = 2_000_000
# Names that are compared with a missing one to suggest the nearest
SUGGESTION_CANDIDATES = 2000
# Missing names per document that get a suggestion
SUGGESTIONS = 50
