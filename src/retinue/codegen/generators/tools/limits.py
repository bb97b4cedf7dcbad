"""Limits on what the catalog says about one operation."""

NAME_CHARACTERS = 64
"""The longest name of a tool or an argument that model vendors accept.

A longer one is cut and gets a hash.
"""
DESCRIPTION_CHARACTERS = 240
"""The length of the description of an operation, an argument or a property. A longer one is shortened."""
DETAILS_CHARACTERS = 1_200
"""The length of an operation's details, the rest of its description. Longer details are shortened."""
DEFAULT_CHARACTERS = 80
"""The length of a default value as JSON. A longer default is not shown."""
SCHEMA_BYTES = 32_000
"""The approximate size of an operation's argument schema. Past it, the deepest parts are loosened."""
HUGE_SCHEMA_BYTES = 6_000
"""The size that replaces `SCHEMA_BYTES` in a document with more than `HUGE_OPERATIONS` operations."""
HUGE_OPERATIONS = 2_000
"""The number of operations above which a document's schemas are limited to `HUGE_SCHEMA_BYTES`."""
SCHEMA_DEPTH = 24
"""How deeply an argument's schemas may nest. Deeper ones are loosened."""
OUTLINE_CHARACTERS = 700
"""The length of a response's outline. Names that do not fit are left out."""
OUTLINE_DEPTH = 6
"""The levels of a response's outline. Deeper ones are left out."""
