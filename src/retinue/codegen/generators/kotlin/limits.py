"""What fits in a class of the JVM."""

# A method has 255 slots for parameters, and a Long or Double takes two. `copy` needs ten for itself.
CONSTRUCTOR_SLOTS = 244
"""Of the JVM's 255, for a constructor's parameters."""
# A method has 64 KB of code. A larger enum is a string, and more properties are listed in several lambdas.
ENUM_ENTRIES = 1000
"""An enum. A larger one is a string."""
PROPERTIES_PER_LAMBDA = 400
"""Properties listed in one method."""
# Of a title that names a union's member, and of a wrapper's name, which joins its union's in a file's name.
WORD_CHARACTERS = 40
"""A title that names a union's member."""
