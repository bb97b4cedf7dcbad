"""The generator's options and enrichments, and their validation against an operation."""

from msgspec import Struct

from retinue.codegen.authoring import Document, Operation, find_field, find_input
from retinue.codegen.generators.fetch import input_keys

_SAFE_METHODS = ("get", "head", "options", "query")


class TanstackOptions(Struct, frozen=True):
    key: str = ""
    """The first part of every query key. It defaults to the document's title."""


class HookEnrichment(Struct, frozen=True, forbid_unknown_fields=True):
    """The settings for one operation's hooks."""

    query: bool | None = None
    """Whether the operation is a query or a mutation. By default, a safe method makes a query."""
    page_param: str = ""
    """The query parameter, body property or variable that selects a page.

    Setting it adds an infinite query, in place of the one that follows the client's paging.
    """
    next_page: str = ""
    """The path in a page to the `page_param` value of the next page, such as `meta.cursor`."""
    has_next: str = ""
    """The path in a page to the flag that says whether there is another page."""


def is_query(document: Document, operation: Operation, enrichment: HookEnrichment | None) -> bool:
    """Whether an operation is a query. Raises `ValueError` if its enrichment is inconsistent."""
    if enrichment is None:
        return operation.method in _SAFE_METHODS
    as_query = operation.method in _SAFE_METHODS if enrichment.query is None else enrichment.query
    if enrichment.query and any(
        payload.medium in ("multipart", "binary") or any(part.file for part in payload.parts)
        for payload in document.wire(operation).bodies[:1]
    ):
        raise ValueError("A file cannot be part of a query's key. Remove the enrichment `query`.")
    if enrichment.page_param and not as_query:
        raise ValueError("`page_param` is for a query. Add `query = true`.")
    if (enrichment.next_page and not enrichment.page_param) or (
        enrichment.has_next and not enrichment.next_page
    ):
        raise ValueError("`has_next` needs `next_page`, and that needs `page_param`.")
    return as_query


def paging(document: Document, operation: Operation, enrichment: HookEnrichment) -> dict[str, list[str]]:
    """Return the `Paging` of `infinite.ts`: the keys of `page_param`, `next_page` and `has_next`."""
    replies = document.wire(operation).replies
    page = next((payload.model for reply in replies if reply.success for payload in reply.payloads), None)
    keys = find_input(document, operation, enrichment.page_param, "page_param")[0]
    paths = {"param": input_keys(operation, keys)}
    for role, setting in (("next", "next_page"), ("more", "has_next")):
        if path := getattr(enrichment, setting):
            paths[role] = list(find_field(document, page.schema if page else None, path, setting)[0])
    return paths
