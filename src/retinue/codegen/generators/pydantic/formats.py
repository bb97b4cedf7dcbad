"""The Python type of a string or a number that has a format."""

from retinue.codegen.authoring import Document, Number, Schema, String

_STANDARD = {
    "date-time": ("datetime.datetime", "DateTime"),
    "date": ("datetime.date", "Date"),
    "uuid": ("uuid.UUID", "Uuid"),
    "decimal": ("decimal.Decimal", "DecimalString"),
}
"""The type of each format, and the alias in `_formats.py` that reads it."""
_JSON_TYPES = ("builtins.str", "builtins.float")


def python_type(document: Document, schema: Schema) -> str:
    """Return the module and name of the type of a string or a number, or "" if it keeps its JSON type."""
    if not isinstance(schema, String | Number) or not schema.format:
        return ""
    if own := document.own_type(schema).python:
        return "" if own in _JSON_TYPES else own
    return _STANDARD[schema.format][0] if format_alias(document, schema) else ""


def has_decimal_numbers(document: Document) -> bool:
    """Return whether any JSON number may be read as a `Decimal`."""
    numbers = (Number("", format=name) for name in document.number_formats)
    types = [
        *(python_type(document, one) for one in numbers),
        *(one.python for one in document.own_models.values()),
    ]
    return _STANDARD["decimal"][0] in types


def format_alias(document: Document, schema: Schema) -> str:
    """Return the alias in `_formats.py` for a schema, or "" if it has none or the user chose a type."""
    if not isinstance(schema, String | Number) or schema.format not in _STANDARD:
        return ""
    if document.own_type(schema).python:
        return ""
    if isinstance(schema, Number):
        return "DecimalNumber" if schema.format == "decimal" and not schema.integer else ""
    # A pattern dictates a spelling, which only a decimal would keep.
    return _STANDARD[schema.format][1] if schema.format == "decimal" or not schema.patterns else ""
