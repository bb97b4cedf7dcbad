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

# One file of GraphQL, whose parser takes about a second for each MiB
GRAPHQL_BYTES = 32 * MIB
# Fields of one type that the default selection follows into other objects
SELECTED_OBJECTS = 12
# The objects of an interface, or of a union inside a result, that the default selection tells apart
SELECTED_MEMBERS = 16
