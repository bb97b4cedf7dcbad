"""Bounds on ranking."""

# The rest of a query is ignored
QUERY_CHARACTERS = 1_000
QUERY_TERMS = 40
# Of each text of an operation, such as its argument schema
FIELD_CHARACTERS = 8_000
