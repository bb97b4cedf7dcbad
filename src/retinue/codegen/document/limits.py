"""Limits on reading a document's files."""

from retinue.core.limits import MIB

FILE_BYTES = 256 * MIB
"""The size of one JSON or YAML file, as it is stored. A larger one is refused."""
NESTING_LEVELS = 1000
"""How deeply objects and lists may nest. A deeper file is refused. For JSON the limit is approximate."""
INTEGER_DIGITS = 4300
"""The digits of an integer. A longer one is an error: Python refuses that quadratic-time conversion."""
ALIAS_BYTES = 128 * MIB
"""The size that YAML aliases may add to one file, at 64 bytes a value plus its text. More is an error."""
OVERLAID_BYTES = 64 * MIB
"""The size that overlays may add to a document, as JSON. More is an error."""
INLINED_VALUES = 2_000_000
"""The values that `convert` may copy in place of references that cannot be components. More is an error."""
SUGGESTION_CANDIDATES = 2000
"""The names that are compared with a missing one. Among more names, none is suggested."""
SUGGESTIONS = 50
"""The missing names in one document that get a suggestion. Later ones are reported without one."""

GRAPHQL_BYTES = 32 * MIB
"""The size of one GraphQL file. A larger one is refused, since parsing takes about a second for each MiB."""
SELECTED_OBJECTS = 12
"""The fields of one type that the default selection follows into other objects. Later ones are left out."""
SELECTED_MEMBERS = 16
"""The object types of an interface, or of a union inside a result, that the default selection tells apart.

A larger interface yields only its own fields, and a larger union is left out.
"""
GRAPHQL_ERRORS = 1000
"""The errors that one validation of GraphQL operations collects. Past it, each is validated singly."""
SELECTION_STEPS = 500_000
"""The selections visited in typing one GraphQL operation or fragment. With more, it is left out."""
SEARCH_STEPS = 50_000
"""The checks of one default against its schema, or the values and checks in one search for a sample."""
PATTERN_STEPS = 100_000
"""The steps spent on generating or matching one string, after which the attempt is abandoned."""
