"""Bounds on a document's files."""

from retinue.core.limits import MIB

# One file, as it is stored
FILE_BYTES = 256 * MIB
"""One file."""
# Objects and lists inside each other.
NESTING_LEVELS = 1000
"""Objects and lists inside each other. In JSON it is about that many."""
# Python refuses to convert longer integers, as that takes quadratic time.
INTEGER_DIGITS = 4300
"""An integer."""
# What YAML aliases may add to one file, counting 64 bytes for each value besides its text
ALIAS_BYTES = 128 * MIB
"""What YAML aliases may add."""
# Values that `convert` copies in place of references that OpenAPI does not allow
INLINED_VALUES = 2_000_000
"""Values that `convert` copies where a reference cannot become a component."""
# Names that are compared with a missing one to suggest the nearest
SUGGESTION_CANDIDATES = 2000
"""Names compared for one suggestion."""
# Missing names per document that get a suggestion
SUGGESTIONS = 50
"""Missing names in a document that get a suggestion."""

# One file of GraphQL, whose parser takes about a second for each MiB
GRAPHQL_BYTES = 32 * MIB
"""One file of GraphQL."""
# Fields of one type that the default selection follows into other objects
SELECTED_OBJECTS = 12
"""Fields of one type that the default selection follows into other objects."""
# The objects of an interface, or of a union inside a result, that the default selection tells apart
SELECTED_MEMBERS = 16
"""Objects of an interface, or of a union inside a result, that it tells apart."""
