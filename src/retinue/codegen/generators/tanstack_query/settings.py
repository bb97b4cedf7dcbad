"""What users may say, checked against the operation."""

from msgspec import Struct

from retinue.codegen.authoring import Checked, Document, Object, Operation, Schema, Union, suggest

_SAFE = ("get", "head", "options", "query")


class Options(Struct, frozen=True):
    key: str = ""
    """The first part of every key. By default, the document's title."""


class Usage(Struct, frozen=True, forbid_unknown_fields=True):
    query: bool | None = None
    """By default, whether the method is safe."""
    page_param: str = ""
    """The query parameter, body property or variable that chooses a page. It adds an infinite query."""
    next_page: str = ""
    """Where a page holds that value for the next one, as in `meta.cursor`."""
    has_next: str = ""
    """Where a page says whether there is another."""


def is_query(document: Document, operation: Operation, usage: Usage | None) -> bool:
    if usage is None:
        return operation.method in _SAFE
    verdict = operation.method in _SAFE if usage.query is None else usage.query
    if usage.query and any(
        one.medium in ("multipart", "binary") for one in document.wire(operation).bodies[:1]
    ):
        raise ValueError("A file cannot be part of a query's key. Remove the enrichment `query`.")
    if usage.page_param and not verdict:
        raise ValueError("`page_param` is for a query. Add `query = true`.")
    if (usage.next_page and not usage.page_param) or (usage.has_next and not usage.next_page):
        raise ValueError("`has_next` needs `next_page`, and that needs `page_param`.")
    return verdict


def paging(document: Document, operation: Operation, usage: Usage) -> dict[str, tuple[str, ...]]:
    """The keys that lead to each of the three values: `Paging` in `query.ts`."""
    wire = document.wire(operation)
    inputs: dict[str, tuple[str, ...]] = {}
    if model := next((one.model for one in wire.bodies), None):
        start = () if operation.graphql else ("body",)
        inputs = {name: (*start, name) for name in _properties(document, model.schema)}
    inputs |= {slot.name: ("query", slot.name) for slot in wire.at("query")}
    if usage.page_param not in inputs:
        raise _unknown("page_param", usage.page_param, list(inputs))
    page = next((one.model for reply in wire.replies if reply.success for one in reply.payloads), None)
    places = {"param": inputs[usage.page_param]}
    for role, setting in (("next", "next_page"), ("more", "has_next")):
        if path := getattr(usage, setting):
            places[role] = _keys(document, page.schema if page else None, path, setting)
    return places


def _keys(document: Document, schema: Schema | None, path: str, setting: str) -> tuple[str, ...]:
    parts = _properties(document, schema)
    if path in parts:
        return (path,)
    name, _, rest = path.partition(".")
    if name not in parts:
        raise _unknown(setting, name, list(parts))
    return (name, *_keys(document, parts[name], rest, setting))


def _properties(document: Document, schema: Schema | None) -> dict[str, Schema]:
    match found := schema and document.resolve(schema):
        case Object():
            return document.properties(found)
        case Checked():
            return _properties(document, found.schema)
        case Union():
            return {name: part for one in found.members for name, part in _properties(document, one).items()}
    return {}


def _unknown(setting: str, name: str, known: list[str]) -> ValueError:
    hint = suggest(name, known) if known else "There is nothing to choose from at that place."
    return ValueError(f"The enrichment `{setting}` names `{name}`, which the operation lacks. {hint}")
