"""Restating the schemas whose literal meaning is not the one that their authors evidently intend."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any, Literal

from msgspec.json import encode

from retinue.codegen.document.issues import DocumentError, Issue
from retinue.codegen.document.load.tree import Tree
from retinue.codegen.document.model.values import kind_of
from retinue.codegen.document.read.keywords import Raw, unquoted
from retinue.codegen.document.read.vocabulary import ASSERTIONS, IN_PLACE, OF_TYPE

Framework = Literal["NestJS", "Spring", "grpc-gateway"]

_COMBINING = ("allOf", "anyOf", "oneOf")
_WRAPPING = frozenset({"$ref", *_COMBINING})
_STRUCTURED = IN_PLACE | OF_TYPE["object"]
_WRAPPER_DEPTH = 8
_TYPES_OF_FORMAT = {
    name: types
    for types, names in {
        ("integer",): "int8 uint8 int16 uint16 int32 uint32",
        ("integer", "string"): "int64 uint64",
        ("number",): "float double",
        ("number", "string"): "decimal",
        ("string",): "date date-time time duration uuid uri email byte binary",
    }.items()
    for name in names.split()
}
# A property, an item or a JSON response. A form or a parameter that is an object is sent as one.
_HOLDS_ANY_VALUE = re.compile(r"/(properties/[^/]*|items|additionalProperties|responses/.*json/schema)$")


class Dialects:
    """Restates one document's schemas, and records each restatement as an issue."""

    def __init__(self, tree: Tree, issues: list[Issue]) -> None:
        self._tree = tree
        self._issues = issues
        self._stated: dict[int, frozenset[str]] = {}
        self.framework = _framework_of(tree.api)
        """What wrote the document, if that changes the meaning of `type: object`."""

    def restate(self, raw: Raw, at: str) -> Raw:
        """Return the schema as its author meant it, which is mostly the same object."""
        if "enum" in raw:
            raw = self._enum(raw, at)
        if "type" not in raw:
            return self._typeless(raw, at)
        if raw["type"] == "null" and "properties" in raw:
            self._note(at, "`type: null` beside `properties` is read as an object or null.")
            return raw | {"type": ["object", "null"]}
        if not _WRAPPING.isdisjoint(raw):
            return self._wrapper(raw, at)
        return self.restate_object(raw, at) if self.framework and raw["type"] == "object" else raw

    def restate_object(self, raw: Raw, at: str) -> Raw:
        """Return a schema with `type: object` as the document's framework means it."""
        if self.framework == "grpc-gateway":
            return self._message(raw, at)
        is_bare = _STRUCTURED.isdisjoint(raw) and _HOLDS_ANY_VALUE.search(at)
        if not is_bare and not (at == "/components/schemas/Object" and not raw.get("properties")):
            return raw
        self._note(at, f"`type: object` is read as any value: {self.framework} writes it for unknown types.")
        return self._typeless(_without(raw, "type", "properties"), at)

    def is_null_member(self, raw: object, members: list[Any], at: str) -> bool:
        """Return whether a member of a union that allows any value is a spelling of null from before 3.1."""
        if isinstance(raw, dict) and raw.get("nullable") is True and ASSERTIONS.isdisjoint(raw):
            self._note(at, "A member that says only `nullable` is read as null.")
            return True
        is_pair = len(members) == 2 and "$ref" in _table(members[1]) and at.endswith("/oneOf/0")
        if raw == {} and is_pair and self._tree.dialect != "3.1":
            self._note(at, "An empty member before a reference is read as null.")
            return True
        return False

    def _note(self, at: str, message: str) -> None:
        self._issues.append(Issue("info", at, message))

    def _enum(self, raw: Raw, at: str) -> Raw:
        values, types = raw["enum"], _types(raw)
        if values is None or (values == [] and types):
            self._note(at, "An empty `enum` is read as no restriction.")
            return _without(raw, "enum")
        if raw.get("x-enumFlags") is True and types:
            self._note(at, "An `enum` of flags is read as any value of its type, since flags combine.")
            return _without(raw, "enum")
        kinds = [kind for kind in types if kind != "null"]
        if not isinstance(values, list) or len(kinds) != 1 or not _STRUCTURED.isdisjoint(raw):
            return raw
        (kind,), listed = kinds, [value for value in values if value is not None]
        if (None in values) != ("null" in types) and raw.get("nullable") is not True:
            self._note(at, "Only one of `type` and `enum` lists null, so this is read as nullable.")
            raw = raw | {"nullable": True}
        if all(_is_of_type(value, kind) for value in listed):
            return raw
        if kind == "array" and not any(isinstance(value, list) for value in listed):
            items = raw.get("items", {})
            if not isinstance(items, dict):
                return raw
            self._note(at, "The `enum` of this array is read as that of its items.")
            return _without(raw, "enum") | {"items": {"enum": listed} | items}
        meant = [one for value in listed for one in _meanings(value, kind)]
        self._note(at, f"`enum` contradicts `type: {kind}`, and is read as {_excerpt(meant)}.")
        return _without(raw, "type") | {"enum": meant + [None] * (None in values)}

    def _typeless(self, raw: Raw, at: str) -> Raw:
        if "properties" in raw and (parent := self._parents.get(at)):
            self._note(at, "This subtype is read as an object with the properties that its union requires.")
            required = [*_list(raw.get("required")), *_list(parent.get("required"))]
            return raw | {"type": "object", "required": required}
        types = _TYPES_OF_FORMAT.get(str(raw["format"])) if "format" in raw else None
        if not types or self._tree.dialect == "3.1" or re.search(r"/allOf/\d+$", at):
            return raw
        if not ASSERTIONS.intersection(raw) <= OF_TYPE["string"] | OF_TYPE["number"]:
            return raw
        # ASP.NET Core drops `type` where a number may be sent as a string, and keeps that string's pattern.
        types = tuple(dict.fromkeys([*types, "string"])) if "pattern" in raw else types
        self._note(at, f"`format: {raw['format']}` with no `type` is read as {' or '.join(types)}.")
        return raw | {"type": list(types)}

    def _wrapper(self, raw: Raw, at: str) -> Raw:
        """Restate a `type` that only stands beside a reference or a combination of schemas."""
        types = set(_types(raw))
        if not ASSERTIONS.intersection(raw) <= _WRAPPING | {"type"}:
            return raw
        if ("$ref" in raw and self._tree.dialect != "3.1") or not (types & {"object", "null"}):
            return raw
        inner = self._inner_types(raw, at, _WRAPPER_DEPTH)
        if not inner - {"null"}:
            return raw
        if "null" in types and "null" not in inner:
            self._note(at, "`type` lists null and what it stands beside does not, so it is read as nullable.")
            raw = raw | {"nullable": True}
        if types == {"null"} or (types <= {"object", "null"} and not inner <= {"object", "null"}):
            self._note(at, "`type` contradicts the schemas that it stands beside, and is read as theirs.")
            return _without(raw, "type")
        return raw

    def _inner_types(self, raw: Raw, at: str, depth: int) -> frozenset[str]:
        """Return the types that are stated by the schemas which `raw` refers to or combines."""
        members = [(member, at) for keyword in _COMBINING for member in _list(raw.get(keyword))]
        if "$ref" in raw:
            with suppress(DocumentError):
                members.append(self._tree.resolve(raw["$ref"], at)[::-1])
        return frozenset().union(*(self._stated_types(*member, depth - 1) for member in members))

    def _stated_types(self, raw: object, at: str, depth: int) -> frozenset[str]:
        if not isinstance(raw, dict) or not depth:
            return frozenset()
        if id(raw) not in self._stated:
            listed = ["null" if value is None else kind_of(value) for value in _list(raw.get("enum"))]
            own = listed or _types(raw) or (["object"] if "properties" in raw else [])
            is_wrapper = own in ([], ["object"]) and OF_TYPE["object"].isdisjoint(raw)
            inner = self._inner_types(raw, at, depth) if is_wrapper else None
            self._stated[id(raw)] = inner or frozenset(own)
        return self._stated[id(raw)]

    def _message(self, raw: Raw, at: str) -> Raw:
        """Let a message's unset fields be null. A wrapped scalar is described just like a plain one."""
        properties, required = raw.get("properties"), _list(raw.get("required"))
        if not isinstance(properties, dict):
            return raw
        unset = {
            name: field | {"nullable": True}
            for name, field in properties.items()
            if isinstance(field, dict) and name not in required and self._may_be_unset(field, at)
        }
        if not unset:
            return raw
        self._note(at, "An optional field is read as nullable: grpc-gateway sends null for an unset one.")
        return raw | {"properties": properties | unset}

    def _may_be_unset(self, field: Raw, at: str) -> bool:
        target: object = field
        if "$ref" in field:
            with suppress(DocumentError):
                target = self._tree.resolve(field["$ref"], at)[1]
        if not isinstance(target, dict) or "items" in field or "additionalProperties" in field:
            return False
        return target.get("enum") in (None, ["NULL_VALUE"])

    @cached_property
    def _parents(self) -> dict[str, Raw]:
        """ASP.NET Core's unions, by the locations of their members, whose names start with theirs."""
        parents: dict[str, Raw] = {}
        for name, raw in _schemas(self._tree.api).items():
            if isinstance(raw, dict) and "anyOf" in raw and raw.get("type") == "object":
                refs = [str(one.get("$ref")) if isinstance(one, dict) else "" for one in _list(raw["anyOf"])]
                if all(ref.startswith(f"#/components/schemas/{name}") for ref in refs):
                    parents |= {ref[1:]: raw for ref in refs}
        return parents


def _framework_of(api: Raw) -> Framework | None:
    """Recognise a framework by the names that it makes up."""
    if not _schemas(api).keys().isdisjoint(("protobufAny", "google.protobuf.Any")):
        return "grpc-gateway"
    if any(
        isinstance(one, dict) and one.get("description") == "Generated server url"
        for one in _list(api.get("servers"))
    ):
        return "Spring"
    for operation in _operations(api):
        name, tags = str(operation.get("operationId")), _list(operation.get("tags"))
        if "Controller_" in name:
            return "NestJS"
        is_springfox = "Using" in name and re.search(r"Using(GET|POST|PUT|PATCH|DELETE)(_\d+)?$", name)
        if is_springfox or (tags and str(tags[0]).endswith("-controller")):
            return "Spring"
    return None


def _operations(api: Raw) -> Iterator[Raw]:
    for item in _table(api.get("paths")).values():
        yield from (operation for operation in _table(item).values() if isinstance(operation, dict))


def _schemas(api: Raw) -> Raw:
    return _table(_table(api.get("components")).get("schemas"))


def _meanings(value: Any, kind: str) -> list[Any]:
    """Return the values that a member of an `enum` stands for, under a type that it may not have."""
    if kind == "string" and isinstance(value, int | float):
        # Either the quotes were forgotten, or `string` is a framework's default. Nothing tells which.
        return [encode(value).decode(), value]
    return [unquoted(value) if kind != "string" and _is_of_type(unquoted(value), kind) else value]


def _is_of_type(value: Any, kind: str) -> bool:
    if kind == "integer":
        return kind_of(value) == "number" and value % 1 == 0
    return kind_of(value) == kind


def _excerpt(values: list[Any]) -> str:
    return ", ".join(encode(value).decode()[:40] for value in values[:4]) + (
        " and more" if values[4:] else ""
    )


def _types(raw: Raw) -> list[str]:
    stated = raw.get("type")
    listed = stated if isinstance(stated, list) else [stated] if stated else []
    return ["null" if kind is None else str(kind) for kind in listed]


def _without(raw: Raw, *keywords: str) -> Raw:
    return {keyword: value for keyword, value in raw.items() if keyword not in keywords}


def _list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def _table(value: object) -> Raw:
    return value if isinstance(value, dict) else {}
