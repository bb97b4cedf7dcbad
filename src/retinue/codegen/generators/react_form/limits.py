"""Limits on the size of a generated form."""

FORM_DEPTH = 5
"""How deeply groups, lists and choices may nest. A deeper value is entered as JSON."""
FORM_FIELDS = 200
"""The fields of one form. After this many, any further group, list or choice is entered as JSON."""
VARIANTS = 12
"""The members of a union that a person chooses from. A larger union is entered as JSON."""
LINE_LENGTH = 500
"""The `maxLength` of a single-line text field. A string that may be longer gets a text area."""
