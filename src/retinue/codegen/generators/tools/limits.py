"""Bounds on what the catalog says of one operation."""

# What model vendors take for the name of a tool or of an argument
NAME_CHARACTERS = 64
"""The name of a tool or an argument. A longer one ends in a hash."""
# The description of an operation, an argument or a property
DESCRIPTION_CHARACTERS = 240
"""The description of an operation, an argument or a property."""
# The rest of an operation's description
DETAILS_CHARACTERS = 1_200
"""The rest of an operation's description."""
# A longer default is not shown
DEFAULT_CHARACTERS = 80
"""A default. A longer one is not shown."""
# About the size of an operation's arguments, past which the deepest parts are loosened
SCHEMA_BYTES = 32_000
"""About the size of an operation's argument schema, past which its deepest parts are loosened."""
# The same, in a document with more operations than `HUGE_OPERATIONS`
HUGE_SCHEMA_BYTES = 6_000
"""The same, in a huge document."""
HUGE_OPERATIONS = 2_000
"""A document with more is huge."""
# Schemas inside each other
SCHEMA_DEPTH = 24
"""Schemas inside each other."""
# The outline of a response
OUTLINE_CHARACTERS = 700
"""The outline of a response."""
OUTLINE_DEPTH = 6
"""Its levels."""
