"""Limits on the typed model and on the code that is generated from it."""

SCHEMA_DEPTH = 100
"""How deeply schemas may nest. A deeper one is an error, since compilers give up on much more.

The server refuses the `settings` of a request at this depth too.
"""
NAME_CHARACTERS = 120
"""The length of an identifier or a file name, in bytes. A longer one is cut, and ends in a hash."""
MERGED_MEMBERS = 256
"""The members that merging two unions may produce. Past it, a check is generated instead of the merge.

When a union is merged with a single schema, this bounds the average size of the union's members.
"""
COPIED_PROPERTIES = 20
"""The properties that merging may copy, for each subschema in the document. Unions may use half of them.

Past it, a check is generated instead of the merge. Past half, a closed object extends a copy of its parent.
"""
REPEATED_SCHEMAS = 100
"""The subschemas that the copies of one inline schema may add to the code. Past it, it gets a name."""
GENERIC_INSTANCES = 10_000
"""The models that bindings of `$dynamicRef` may add to a document. Those that need more are left out."""
EVALUATING_SCHEMAS = 2000
"""The subschemas that one `unevaluated` keyword may depend on. With more it is not enforced."""
CONDITIONAL_MATCHERS = 4
"""The branches with patterns or `contains` that an `unevaluated` keyword may depend on.

Each doubles its check. With more it is not enforced.
"""
MERGE_DEPTH = 6
"""How deeply `allOf` merges may nest. Past it, a check is generated instead of the merge.

A recursive model is merged into its own parts only once.
"""
CYCLE_MODELS = 12
"""The models in a cycle of references. In a larger one, validators are built lazily, as building recurses."""
CHAIN_MODELS = 30
"""The models in a chain of references. Those above this height have validators that are built lazily.

They also share one file, since imports recurse too.
"""
SHAPE_DEPTH = 3
"""The levels of a parameter's value that a server converts back to their types. Deeper ones stay text."""
PREVIEW_CHARACTERS = 120
"""The length of a definition's preview in the manifest. The rest is cut."""
SNAPSHOT_DEPTH = 64
"""How deeply schemas nest in one model of an API's snapshot. A deeper one is recorded as any value."""

PATTERN_CHARACTERS = 20_000
"""The length of a pattern. A longer one gets a warning and is not enforced: Node compiles little more."""
PATTERN_DEPTH = 50
"""How deeply a pattern's groups may nest. A deeper pattern gets a warning and is not enforced.

Rust's regex crate counts up to four levels for each group, and stops at 250.
"""
PATTERN_REPEATS = 2**31 - 1
"""The largest count in braces that every regex engine reads. A pattern with a larger one is not enforced."""
TOKEN_CHARACTERS = 100
"""The length of the name, and of the version, in a client's `User-Agent`."""
