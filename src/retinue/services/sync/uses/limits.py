"""Bounds on the search for uses."""

# Hand-written files that are looked at
SOURCE_FILES = 50_000
# One of them. A larger one is usually a bundle
SOURCE_BYTES = 1024 * 1024
# Listing them
LISTING_SECONDS = 60.0
# Following the values of one API through them
FLOW_SECONDS = 120.0
# Things that one variable is known to hold. One that may hold more is a library's, and says little
VARIABLE_VALUES = 200
