"""Bounds on a form. What lies beyond them is entered as JSON."""

# Groups, lists and choices within each other
FORM_DEPTH = 5
"""Groups, lists and choices inside each other."""
# Fields of one form, after which no further group is opened
FORM_FIELDS = 200
"""Fields of one form, after which no further group is opened."""
# Members of a union that a person is asked to choose from
VARIANTS = 12
"""Members of a union that a person chooses from."""
# Text that may be longer gets several lines
LINE_LENGTH = 500
"""Characters of a text field. One that may be longer gets several lines."""
