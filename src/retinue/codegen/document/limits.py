"""Bounds on a document's files."""

from retinue.core.limits import MIB

# One file, as it is stored
FILE_BYTES = 256 * MIB
# Objects and lists inside each other. Deeper JSON is read for as long as the stack allows.
NESTING_LEVELS = 1000
# Python refuses to convert longer integers, as that takes quadratic time.
INTEGER_DIGITS = 4300
# What YAML aliases may add to one file
ALIAS_VALUES = 5_000_000
ALIAS_CHARACTERS = 256 * MIB
# Slips in one YAML file that are mended, each at the cost of reading it again
YAML_REPAIRS = 20
# Names that are compared with a missing one to suggest the nearest
SUGGESTION_CANDIDATES = 2000
# Missing names per document that get a suggestion
SUGGESTIONS = 50
