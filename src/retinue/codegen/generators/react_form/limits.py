"""Bounds on a form. What lies beyond them is entered as JSON."""

# Groups, lists and choices within each other
FORM_DEPTH = 5
# Fields of one form, after which no further group is opened
FORM_FIELDS = 200
# Members of a union that a person is asked to choose from
VARIANTS = 12
# Text that may be longer gets several lines
LINE_LENGTH = 500
