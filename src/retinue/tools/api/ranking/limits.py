"""Bounds on ranking."""

# The rest of a query is ignored
QUERY_CHARACTERS = 1_000
"""What is read of a query."""
QUERY_TERMS = 40
"""The same, in words."""
# Of each text of an operation, such as its argument schema
FIELD_CHARACTERS = 8_000
"""What is searched of each text of an operation, such as its details with its argument schema."""
