"""The generator's options and enrichments, and their validation against an operation."""

from msgspec import Struct

from retinue.codegen.authoring import Checked, Document, Object, Operation, Schema, Union, suggest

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

    Setting it adds an infinite query.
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


def paging(
    document: Document, operation: Operation, enrichment: HookEnrichment
) -> dict[str, tuple[str, ...]]:
    """Return the `Paging` of `query.ts`: the keys that lead to `page_param`, `next_page` and `has_next`."""
    wire = document.wire(operation)
    inputs: dict[str, tuple[str, ...]] = {}
    if model := next((payload.model for payload in wire.bodies), None):
        start = () if operation.graphql else ("body",)
        inputs = {name: (*start, name) for name in _properties(document, model.schema)}
    inputs |= {slot.name: ("query", slot.name) for slot in wire.at("query")}
    if enrichment.page_param not in inputs:
        raise _unknown_name_error("page_param", enrichment.page_param, list(inputs))
    page = next(
        (payload.model for reply in wire.replies if reply.success for payload in reply.payloads), None
    )
    paths = {"param": inputs[enrichment.page_param]}
    for role, setting in (("next", "next_page"), ("more", "has_next")):
        if path := getattr(enrichment, setting):
            paths[role] = _keys(document, page.schema if page else None, path, setting)
    return paths


def _keys(document: Document, schema: Schema | None, path: str, setting: str) -> tuple[str, ...]:
    """Split a dotted path into property names, which may hold dots themselves."""
    parts = _properties(document, schema)
    if path in parts:
        return (path,)
    name, _, rest = path.partition(".")
    if name not in parts:
        raise _unknown_name_error(setting, name, list(parts))
    return (name, *_keys(document, parts[name], rest, setting))


def _properties(document: Document, schema: Schema | None) -> dict[str, Schema]:
    match found := schema and document.resolve(schema):
        case Object():
            return document.properties(found)
        case Checked():
            return _properties(document, found.schema)
        case Union():
            return {
                name: part for member in found.members for name, part in _properties(document, member).items()
            }
    return {}


def _unknown_name_error(setting: str, name: str, known: list[str]) -> ValueError:
    hint = suggest(name, known) if known else "There is nothing to choose from at that place."
    return ValueError(f"The enrichment `{setting}` names `{name}`, which the operation lacks. {hint}")
