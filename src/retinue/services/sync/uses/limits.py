"""Bounds on the search for uses."""

# Hand-written files that are looked at
SOURCE_FILES = 50_000
"""Hand-written files that are searched."""
# One of them. A larger one is usually a bundle
SOURCE_BYTES = 1024 * 1024
"""One of them."""
# Listing them
LISTING_SECONDS = 60.0
"""Having git list them. After that the folders are walked."""
# Following the values of one API through them
FLOW_SECONDS = 120.0
"""Following one API's values through them."""
# Hand-written objects, classes and functions that one variable is known to hold. With more it says little
VARIABLE_VALUES = 8
"""Hand-written objects, classes and functions that are followed through one variable. A use that only a
further one leads to is missed. The API's own values have no limit.
"""
