"""Describes a list's pages as the `Paging` of `pages.ts`."""

from typing import Any

from retinue.codegen.authoring import Document, Paging, Schema, Snippet, fields_of
from retinue.codegen.lang.typescript import literal


def paging_literal(document: Document, paging: Paging) -> Snippet:
    last: list[list[Any]] = [[list(paging.has_next), False]] if paging.has_next else []
    if paging.total_pages:
        last.append([list(paging.total_pages), 1])
    # Beside a flag, a cursor such as `last_id` may well be on the last page too.
    if paging.next and not (paging.has_next and paging.item_cursor):
        last.append(_without(document, paging.page.schema, paging.next))
    members = {
        "parameter": list(paging.parameter),
        "next": list(paging.next),
        "itemCursor": list(paging.item_cursor),
        "first": paging.first,
        "last": last,
    }
    given = {name: value for name, value in members.items() if value}
    return literal({"style": paging.style, "items": list(paging.items), **given})


def _without(document: Document, schema: Schema, keys: tuple[str, ...]) -> list[Any]:
    """Return the keys and the value that take a field out of a page, in a way that its schema allows."""
    change: list[Any] = [list(keys), ""]
    for depth, name in enumerate(keys, 1):
        is_required = any(name in document.required(one) for one in document.objects(schema))
        schema = fields_of(document, schema)[name]
        if any(one.nullable for one in document.unfolded(schema)):
            change = [list(keys[:depth]), None]
        elif not is_required:
            change = [list(keys[:depth])]
    return change
