"""Bounds on the typed model and the code made from it."""

# Schemas within schemas. Compilers give up on much more.
SCHEMA_DEPTH = 100
# An identifier or file name. A longer one ends in a hash.
NAME_CHARACTERS = 120
# Members that two merged unions may multiply into, and merges within merges. Beyond them a check is used.
MERGED_MEMBERS = 256
MERGE_DEPTH = 6
# Models that refer to each other. Validators recurse while they are built, so these are bound late.
CYCLE_MODELS = 12
# The same for a chain of references. Imports recurse too, so deeper models share one file.
CHAIN_MODELS = 30
# Levels of a parameter's value whose types a server reads back. Deeper ones stay text.
SHAPE_DEPTH = 3
# A definition's start, in the manifest
PREVIEW_CHARACTERS = 120

# Node cannot compile much longer expressions
PATTERN_CHARACTERS = 20_000
# Groups in groups; Rust's regex crate counts up to four levels for each, and stops at 250
PATTERN_DEPTH = 50
# The largest count in braces that every engine reads
PATTERN_REPEATS = 2**31 - 1
