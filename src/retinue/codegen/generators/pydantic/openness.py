"""What an object's schema declares beyond the fields of its class."""

from retinue.codegen.authoring import Checked, Document, Has, Nothing, Object, Schema


def further_properties(document: Document, schema: Schema, record: Object) -> str:
    """Return `any` if the schema explicitly allows more properties, `some` if a check names any, or ""."""
    if not (record.additional or record.base or record.patterns or schema is not record):
        return ""
    if record.patterns:
        return "some"
    if any(_allows_more(one) for one in document.lineage(record)):
        return "any"
    known = document.properties(record).keys()
    while isinstance(schema, Checked):
        described = (one.operands for one in schema.conditions if one.keyword != "not")
        for operand in (one for operands in described for one in operands):
            if isinstance(operand, Has):
                if not known >= set(operand.names):
                    return "some"
            elif any(
                one.patterns or _allows_more(one) or not known >= document.properties(one).keys()
                for one in document.objects(operand)
            ):
                return "some"
        schema = schema.schema
    return ""


def _allows_more(record: Object) -> bool:
    more = record.additional
    return more is not None and not (isinstance(more, Nothing) and not more.nullable)
