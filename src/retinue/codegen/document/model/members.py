"""The member of a union that each value of its discriminator leads to, through nested unions."""

from functools import cache
from typing import TYPE_CHECKING

from retinue.codegen.document.model.schemas import Checked, Schema, Union

if TYPE_CHECKING:
    from retinue.codegen.document.model.document import Document


def members_by_tag(document: "Document", schema: Schema) -> tuple[str, dict[Schema, list[str]], Schema]:
    """Return the discriminator's name, the values that select each member, and the schema for other values.

    The name is empty if the schema has no discriminator.
    """
    selection_of = cache(document.selection)
    top = _union_in(document, schema)
    if not (top and (selection := selection_of(top))):
        return "", {}, schema
    tag = selection.name

    def selected(value: str | None) -> Schema:
        member = schema
        while (union := _union_in(document, member)) and (inner := selection_of(union)):
            if (index := inner.index({tag: value})) is None or inner.name != tag:
                break
            member = union.members[index]
        return member

    nested = (selection_of(part) for part in document.unfolded(top) if isinstance(part, Union))
    selectors = (selector for one in nested if one and one.name == tag for selector in one.selectors)
    members: dict[Schema, list[str]] = {}
    for value in dict.fromkeys(value for selector in selectors for value in selector.values):
        members.setdefault(selected(value), []).append(value)
    return tag, members, selected(None)


def _union_in(document: "Document", schema: Schema) -> Union | None:
    while isinstance(schema := document.resolve(schema), Checked):
        schema = schema.schema
    return schema if isinstance(schema, Union) else None
