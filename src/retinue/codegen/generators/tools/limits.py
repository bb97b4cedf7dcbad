"""Bounds on what the catalog says of one operation."""

# What model vendors take for the name of a tool or of an argument
NAME_CHARACTERS = 64
# The description of an operation, an argument or a property
DESCRIPTION_CHARACTERS = 240
# The rest of an operation's description
DETAILS_CHARACTERS = 1_200
# A longer default is not shown
DEFAULT_CHARACTERS = 80
# About the size of an operation's arguments, past which the deepest parts are loosened
SCHEMA_BYTES = 32_000
# The same, in a document with more operations than `HUGE_OPERATIONS`
HUGE_SCHEMA_BYTES = 6_000
HUGE_OPERATIONS = 2_000
# Schemas inside each other
SCHEMA_DEPTH = 24
# The outline of a response
OUTLINE_CHARACTERS = 700
OUTLINE_DEPTH = 6
