"""Bounds on the typed model and the code made from it."""

# Schemas within schemas. Compilers give up on much more.
SCHEMA_DEPTH = 100
"""Schemas inside a component. A deeper one is an error. It bounds the `settings` of a request to the server
too.
"""
# An identifier or file name. A longer one ends in a hash.
NAME_CHARACTERS = 120
"""A name, in bytes. A longer one ends in a hash."""
# Members that two merged unions may multiply into, and merges within merges. Beyond them a check is used.
MERGED_MEMBERS = 256
"""What two merged unions may multiply into, and the average of a union's members. Beyond it, a check is
generated.
"""
MERGE_DEPTH = 6
"""Merges inside merges, likewise. A model that leads back to itself is merged into its own parts once."""
# Models that refer to each other. Validators recurse while they are built, so these are bound late.
CYCLE_MODELS = 12
"""Models in a cycle. In a larger one, validators are built on first use."""
# The same for a chain of references. Imports recurse too, so deeper models share one file.
CHAIN_MODELS = 30
"""The same for a chain of references. Models above this height share one file."""
# Levels of a parameter's value whose types a server reads back. Deeper ones stay text.
SHAPE_DEPTH = 3
"""Levels of a parameter's value whose types a server reads back. Deeper ones stay text."""
# A definition's start, in the manifest
PREVIEW_CHARACTERS = 120
"""A definition's preview in the manifest."""

# Node cannot compile much longer expressions
PATTERN_CHARACTERS = 20_000
"""A pattern. A longer one is not enforced, with a warning."""
# Groups in groups; Rust's regex crate counts up to four levels for each, and stops at 250
PATTERN_DEPTH = 50
"""Its groups inside each other, likewise."""
# The largest count in braces that every engine reads
PATTERN_REPEATS = 2**31 - 1
"""A count in its braces, likewise."""
