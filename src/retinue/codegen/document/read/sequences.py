"""Reading the items of a body that is a sequence: JSON texts, server-sent events or unnamed parts."""

import re
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from retinue.codegen.document.load.tree import Tree
from retinue.codegen.document.model.items import Framing
from retinue.codegen.document.model.media import base_type
from retinue.codegen.document.read.keywords import Raw, text_of

_LINES = re.compile(r"[^/]+/(?:x-|.*\+)?(?:jsonl|ndjson|json-?lines)|application/stream\+json")
_RECORDS = re.compile(r"[^/]+/(?:.*\+)?json-seq")
_BRANCHES = ("oneOf", "anyOf")
_DESCRIBING = ("type", "properties", "allOf", *_BRANCHES)
_EVENT_DEPTH = 8
_EVENT_FIELDS = {"event": "string", "id": "string", "retry": "integer", "data": "string"}
_ANY_EVENT = {
    "type": "object",
    "required": ["data"],
    "properties": {name: {"type": kind} for name, kind in _EVENT_FIELDS.items()},
}


class Items(NamedTuple):
    framing: Framing
    raw: Any
    """The schema of one item. An event's `data` has the schema of its content."""
    at: str
    is_whole: bool = False
    """Whether `raw` is the schema of the whole array instead."""

    @property
    def identity(self) -> tuple[object, ...]:
        """What two media types must have in common to share a model."""
        return self.framing.json_events, self.framing.content_types, self.raw, self.is_whole


def items_of(tree: Tree, media_type: str, media: Raw, at: str) -> Items | None:
    """Return the items of a sequential media type that describes them."""
    bare = base_type(media_type)
    if bare.startswith("multipart/") and bare != "multipart/form-data":
        return _parts(tree, media, at)
    if "itemSchema" in media:
        raw, at = media["itemSchema"], f"{at}/itemSchema"
    elif str(tree.api.get("openapi")).startswith("3.2") and _is_array(media.get("schema")):
        raw, at = media["schema"]["items"], f"{at}/schema/items"
    else:
        return None
    if bare == "text/event-stream":
        return _Events(tree).items(raw, at)
    if _LINES.fullmatch(bare):
        return Items(Framing("lines"), raw, at)
    return Items(Framing("records"), raw, at) if _RECORDS.fullmatch(bare) else None


def implied_items(tree: Tree, media_type: str, media: Raw, at: str) -> Items | None:
    """Return the items of a sequential response without `itemSchema`, whose `schema` then describes one."""
    bare = base_type(media_type)
    is_events = bare == "text/event-stream"
    if not (is_events or _LINES.fullmatch(bare) or _RECORDS.fullmatch(bare)):
        return None
    raw, at = media.get("schema"), f"{at}/schema"
    found, place = _followed(tree, raw, at)
    if _is_array(found):
        raw, at = found["items"], f"{place}/items"
        found, place = _followed(tree, raw, at)
    is_described = found.get("type") != "string" and not found.keys().isdisjoint(_DESCRIBING)
    if not is_events:
        kind: Literal["lines", "records"] = "lines" if _LINES.fullmatch(bare) else "records"
        return Items(Framing(kind), raw, at) if is_described else None
    if not is_described:
        return Items(Framing("events"), _ANY_EVENT, at)
    records = list(_records(tree, found, place))
    if not (records and all(_is_event(one) for one, _ in records)):
        return Items(Framing("data"), raw, at)
    items = _Events(tree).items(raw, at)
    with_json = [
        name
        for properties, where in records
        if _followed(tree, properties["data"], where)[0].get("type") != "string"
        for name in _names(properties.get("event"))
    ]
    if items.framing.json_events or not with_json:
        return items
    return Items(Framing("events", ("*",) if "*" in with_json else tuple(dict.fromkeys(with_json))), raw, at)


def _followed(tree: Tree, raw: Any, at: str) -> tuple[Raw, str]:
    if isinstance(raw, dict) and "$ref" in raw:
        raw, at = tree.follow(raw, at)
    return raw if isinstance(raw, dict) else {}, at


def _records(tree: Tree, raw: Raw, at: str) -> Iterator[tuple[Raw, str]]:
    """Yield the properties of each of a union's members, with its location."""
    pending, seen = [(raw, at)], set()
    while pending:
        raw, at = _followed(tree, *pending.pop())
        if id(raw) in seen:
            continue
        seen.add(id(raw))
        members = next((raw[key] for key in _BRANCHES if isinstance(raw.get(key), list)), None)
        if members and "properties" not in raw:
            pending += ((one, at) for one in reversed(members))
        else:
            properties = raw.get("properties")
            yield properties if isinstance(properties, dict) else {}, at


def _is_event(properties: Raw) -> bool:
    """Whether these are the fields of a server-sent event, and not of its data."""
    others = properties.keys() - _EVENT_FIELDS.keys() - {"comment"}
    return "data" in properties and ("event" in properties or not others)


def _parts(tree: Tree, media: Raw, at: str) -> Items | None:
    first = media.get("prefixEncoding")
    encodings = [*(first if isinstance(first, list) else ()), media.get("itemEncoding")]
    types = (text_of(one.get("contentType")) if isinstance(one, dict) else "" for one in encodings)
    framing = Framing("parts", content_types=tuple(types))
    if "itemSchema" in media:
        return Items(framing, media["itemSchema"], f"{at}/itemSchema")
    raw, at = media.get("schema"), f"{at}/schema"
    if not str(tree.api.get("openapi")).startswith("3.2"):
        return None
    if isinstance(raw, dict) and "$ref" in raw:
        raw, at = tree.follow(raw, at)
    if not isinstance(raw, dict):
        return None
    if raw.get("type", "array" if raw.keys() & {"items", "prefixItems"} else None) != "array":
        return None
    return Items(framing, raw | {"type": "array"}, at, is_whole=True)


def _is_array(schema: Any) -> bool:
    return isinstance(schema, dict) and schema.get("type") == "array" and "items" in schema


class _Events:
    """Rewrites an event's schema, so that `data` that is JSON has its `contentSchema`."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._with_json: list[str] = []
        self._followed: set[str] = set()

    def items(self, raw: Any, at: str) -> Items:
        target, place = self._tree.follow(raw, at) if isinstance(raw, dict) and "$ref" in raw else (raw, at)
        rewritten = self._rewritten(target, place, _EVENT_DEPTH, is_branch=False)
        if not self._with_json:
            return Items(Framing("events"), raw, at)
        names = ("*",) if "*" in self._with_json else tuple(dict.fromkeys(self._with_json))
        return Items(Framing("events", names), rewritten, place)

    def _rewritten(self, raw: Any, at: str, depth: int, *, is_branch: bool) -> Any:
        if not isinstance(raw, dict) or not depth:
            return raw
        if isinstance(reference := raw.get("$ref"), str):
            place, target = self._tree.resolve(reference, at)
            if place in self._followed or self._tree.file_of(place) != self._tree.file_of(at):
                return raw
            self._followed.add(place)
            return self._rewritten(target, place, depth - 1, is_branch=is_branch)
        result = {key: value for key, value in raw.items() if key != "discriminator"}
        for keyword in (*_BRANCHES, "allOf"):
            if isinstance(members := raw.get(keyword), list):
                result[keyword] = [
                    self._rewritten(one, at, depth - 1, is_branch=keyword in _BRANCHES) for one in members
                ]
        properties = raw.get("properties")
        if isinstance(properties, dict) and isinstance(data := properties.get("data"), dict):
            if "contentSchema" in data or text_of(data.get("contentMediaType")).endswith("json"):
                self._with_json += _names(properties.get("event"))
                result["properties"] = properties | {"data": data.get("contentSchema", {})}
            elif not is_branch:  # it would contradict the events whose data is no longer a string
                result["properties"] = properties | {"data": {}}
        return result


def _names(schema: object) -> list[str]:
    """Return the names that the schema of `event` allows."""
    if not isinstance(schema, dict):
        return ["*"]
    names = [schema["const"]] if "const" in schema else schema.get("enum")
    return list(map(str, names)) if isinstance(names, list) else ["*"]
