"""Which fields a server may send besides an object's properties."""

from retinue.codegen.document.model.document import Document
from retinue.codegen.document.model.schemas import Anything, Checked, Has, Nothing, Object, Schema


def extra_fields(document: Document, schema: Object | Checked) -> dict[str, list[Schema]] | None:
    """Return the fields that only an object's conditions declare, with their schemas.

    Returns None if the object allows any field: it describes further ones, or has no properties at all.
    """
    records = document.objects(schema)
    if any(_describes_others(one) or not _has_properties(document, one) for one in records):
        return None
    fields: dict[str, list[Schema]] = {}
    pending: list[Schema | Has] = [schema] if isinstance(schema, Checked) else []
    seen: set[Schema] = set()
    for operand in pending:  # the list grows during the loop
        if isinstance(operand, Has):
            fields |= {name: [] for name in operand.names if name not in fields}
            continue
        for one in document.unfolded(operand):
            if one in seen:
                continue
            seen.add(one)
            if isinstance(one, Checked):
                pending += (
                    part for rule in one.conditions if rule.keyword != "not" for part in rule.operands
                )
            elif isinstance(one, Object):
                if _describes_others(one):
                    return None
                for name, part in document.properties(one).items():
                    fields.setdefault(name, []).append(part)
    own = {name for one in records for name in document.properties(one)} if fields else set()
    return {name: parts for name, parts in fields.items() if name not in own}


def _describes_others(schema: Object) -> bool:
    others = schema.additional
    return bool(schema.patterns or (others and (others.nullable or not isinstance(others, Nothing))))


def _has_properties(document: Document, schema: Object) -> bool:
    """Whether an object lists properties, or refuses all. A name that is merely required does not count."""
    return schema.additional is not None or any(
        one.hidden or any(_is_listed(part, one) for part in one.properties.values())
        for one in document.lineage(schema)
    )


def _is_listed(part: Schema, owner: Object) -> bool:
    """Whether a property is under `properties`. One that is only under `required` has its object's place."""
    return not isinstance(part, Anything) or (
        part.at != owner.at and part.at.rpartition("/")[0].endswith("/properties")
    )
