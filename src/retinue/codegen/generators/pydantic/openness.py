"""What an object's schema declares beyond the fields of its class."""

from retinue.codegen.authoring import Checked, Document, Object, Schema, extra_fields


def further_properties(document: Document, schema: Schema, record: Object) -> str:
    """Return `any` if the schema allows more properties, `some` if a check names any, or ""."""
    if record.patterns:
        return "some"
    if extra_fields(document, record) is None:
        return "any"
    return "some" if isinstance(schema, Checked) and extra_fields(document, schema) != {} else ""
