"""Limits that keep generated classes within what the JVM allows, and their code in proportion."""

CONSTRUCTOR_SLOTS = 244
"""The parameter slots of a data class's constructor.

An object that needs this many becomes a plain class. A JVM method has 255 slots, a `Long` or `Double` takes
two, and `copy` needs ten for itself.
"""
ENUM_ENTRIES = 1000
"""The entries of an enum class. A larger enum becomes a string, since a JVM method holds 64 KB of code."""
INHERITED_PROPERTIES = 20
"""The inherited properties that classes may repeat, for each class and property in the document.

Past it, a class that would inherit more than this many holds its parent instead.
"""
PROPERTIES_PER_LAMBDA = 400
"""The properties that one lambda of a reader lists. More go into further lambdas, to stay within 64 KB."""
WORD_CHARACTERS = 40
"""The length of a word in the name of a union's member, which becomes part of a file's name.

A longer title is not used, and a longer name of a wrapper class is cut.
"""
