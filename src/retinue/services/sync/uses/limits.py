"""Bounds on the search for uses."""

# Hand-written files that are looked at
SOURCE_FILES = 50_000
# One of them. A larger one is usually a bundle
SOURCE_BYTES = 1024 * 1024
# Listing them
LISTING_SECONDS = 60.0
# Following the values of one API through them
FLOW_SECONDS = 120.0
# Hand-written objects, classes and functions that one variable is known to hold. With more it says little
VARIABLE_VALUES = 8
