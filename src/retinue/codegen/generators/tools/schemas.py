"""Schemas as JSON Schema 2020-12, written from the top down until there is no more room."""

from collections import deque
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

from msgspec.json import encode

from retinue.codegen.authoring import (
    Array,
    Checked,
    Document,
    Enum,
    Has,
    Model,
    Nothing,
    Object,
    Ref,
    Schema,
    String,
    Union,
)
from retinue.codegen.generators.tools import limits
from retinue.codegen.generators.tools.keywords import (
    Json,
    expression,
    given,
    of_notes,
    of_scalar,
    or_null,
    type_of_values,
    with_all,
)

LOOSENED = "(Too large to describe here in full.)"
# An enum with more values is written once, and may be loosened.
_FEW_VALUES = 12
# About what a schema takes before it has any content.
_STUB_BYTES = 60


class _Part(NamedTuple):
    """What a schema refers to, with what the references add."""

    schema: Schema
    model: Model | None
    nullable: bool
    notes: Json
    leaf: Json | None
    """All of it, if it holds no other schema."""
    size: int


class _Node:
    """A schema that holds others. Each is written once, however many places use it."""

    def __init__(self, part: _Part, depth: int) -> None:
        self.part, self.depth = part, depth
        self.uses: list[tuple[Json, _Part]] = []
        self.written: Json = {}
        self.is_whole = False


class Writer:
    """For one self-contained schema. What `add` returns is filled in by `finish`."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._parts = _parts_of(document)
        is_huge = len(document.operations) > limits.HUGE_OPERATIONS
        self._room = limits.HUGE_SCHEMA_BYTES if is_huge else limits.SCHEMA_BYTES
        self._nodes: dict[Schema, _Node] = {}
        self._waiting: deque[_Node] = deque()
        self._depth = 0
        self._is_loose = False
        self._exact_only: list[Json] = []
        """Those with keywords that would refuse a valid value if a schema inside them were loosened."""

    def add(self, schema: Schema) -> Json:
        part = self._part(schema)
        self._room -= part.size
        if part.leaf is not None:
            self._is_loose |= type(part.schema) is String and not all(map(expression, part.schema.patterns))
            return part.leaf
        if not (node := self._nodes.get(part.schema)):
            node = self._nodes[part.schema] = _Node(part, self._depth + 1)
            self._waiting.append(node)
        place: Json = {}
        node.uses.append((place, part))
        return place

    def finish(self) -> Json:
        """The `$defs`."""
        while self._waiting:
            self._write(self._waiting.popleft())
        for written in self._exact_only if self._is_loose else ():
            _relax(written)
        definitions: Json = {}
        for node in self._nodes.values():
            written, model = node.written, node.part.model
            if len(node.uses) > 1 and (node.is_whole or "properties" in written):
                name = model.name.slug if model else f"_{len(definitions)}"
                definitions[name], written = written, {"$ref": f"#/$defs/{name}"}
            for place, part in node.uses:
                place |= (or_null(written) if part.nullable else written) | part.notes
                if not node.is_whole:
                    place["description"] = f"{place.get('description', '')} {LOOSENED}".lstrip()
        return definitions

    def _part(self, schema: Schema) -> _Part:
        if not (part := self._parts.get(schema)):
            part = self._parts[schema] = _part_of(self._document, schema)
        return part

    def _write(self, node: _Node) -> None:
        schema, self._depth = node.part.schema, node.depth
        node.is_whole = node.depth <= limits.SCHEMA_DEPTH and self._size(schema) <= self._room
        if node.is_whole:
            node.written = _WRITERS[type(schema)](self, schema)
            return
        self._is_loose = True
        if isinstance(schema, Object):
            node.written = self._first_properties(schema) if node.depth == 1 else {"type": "object"}
        elif isinstance(schema, Enum):
            node.written = type_of_values(schema)
        elif isinstance(schema, Array):
            node.written = {"type": "array"}

    def _size(self, schema: Schema) -> int:
        """Of its own level."""
        match schema:
            case Object():
                parts = self._document.properties(schema).items()
                return sum([len(name) + self._part(part).size for name, part in parts])
            case Union():
                return sum([self._part(member).size for member in schema.members])
            case Enum():
                return len(encode(schema.values))
        return 0

    def _first_properties(self, schema: Object) -> Json:
        """An argument itself shows as many properties as fit, the required ones first."""
        required, properties = self._document.required(schema), {}
        for name, part in sorted(
            self._document.properties(schema).items(), key=lambda x: x[0] not in required
        ):
            if len(name) + self._part(part).size <= self._room:
                self._room -= len(name)
                properties[name] = self.add(part)
        return given({"type": "object", "properties": properties, "required": sorted(required) or None})

    def _object(self, schema: Object) -> Json:
        parts, extra = self._document.properties(schema), schema.additional
        self._room -= sum(map(len, parts))
        patterned = [(expression(pattern), part) for pattern, part in schema.patterns]
        if not all(text for text, _ in patterned):
            self._is_loose, patterned, extra = True, [], None
        by_pattern: Json = {}
        for text, part in patterned:
            written = self.add(part)
            by_pattern[str(text)] = {"allOf": [by_pattern[text], written]} if text in by_pattern else written
        keywords = {
            "type": "object",
            "properties": {name: self.add(part) for name, part in parts.items()} or None,
            "required": sorted(self._document.required(schema)) or None,
            "patternProperties": by_pattern or None,
            "additionalProperties": self._rest(extra),
            "propertyNames": schema.names and self.add(schema.names),
            "minProperties": schema.min_properties or None,
            "maxProperties": schema.max_properties,
        }
        return given(keywords)

    def _rest(self, schema: Schema | None) -> Json | bool | None:
        if isinstance(schema, Nothing) and not schema.nullable:
            return False
        return self.add(schema) if schema else None

    def _array(self, schema: Array) -> Json:
        keywords = {
            "type": "array",
            "prefixItems": list(map(self.add, schema.prefix)) or None,
            "items": self._rest(schema.items),
            "minItems": schema.min_items or None,
            "maxItems": schema.max_items,
            "uniqueItems": schema.unique or None,
            "allOf": [
                given({"contains": self.add(one.schema), "minContains": one.least, "maxContains": one.most})
                for one in schema.contains
            ]
            or None,
        }
        written = given(keywords)
        self._exact_only += written.get("allOf", ())
        return written

    def _union(self, schema: Union) -> Json:
        written = {"oneOf" if schema.exclusive else "anyOf": list(map(self.add, schema.members))}
        self._exact_only.append(written)
        return written

    def _checked(self, schema: Checked) -> Json:
        conditions: list[Json] = []
        for condition in schema.conditions:
            operands = [
                {"required": list(one.names)} if isinstance(one, Has) else self.add(one)
                for one in condition.operands
            ]
            if condition.keyword == "if":
                conditions.append(dict(zip(("if", "then", "else"), operands, strict=True)))
            else:
                conditions.append(
                    {condition.keyword: operands[0] if condition.keyword == "not" else operands}
                )
        self._exact_only += conditions
        return {"allOf": [self.add(schema.schema), *conditions]}

    def _enum(self, schema: Enum) -> Json:
        self._room -= self._size(schema)
        return of_scalar(schema)


_WRITERS: dict[type, Callable[[Writer, Any], Json]] = {
    Object: Writer._object,
    Array: Writer._array,
    Union: Writer._union,
    Checked: Writer._checked,
    Enum: Writer._enum,
}


@lru_cache(maxsize=1)
def _parts_of(document: Document) -> dict[Schema, _Part]:
    """Operations share most of their parameters and models."""
    return {}


def _part_of(document: Document, schema: Schema) -> _Part:
    model, nullable, notes = None, schema.nullable, of_notes(schema.notes)
    while isinstance(schema, Ref):
        model = document.models[schema.target]
        schema = model.schema
        nullable, notes = nullable or schema.nullable, of_notes(schema.notes) | notes
    if type(schema) in _WRITERS and not (isinstance(schema, Enum) and len(schema.values) <= _FEW_VALUES):
        return _Part(schema, model, nullable, notes, None, _STUB_BYTES + len(notes.get("description", "")))
    leaf = of_scalar(schema)
    if isinstance(schema, String):
        with_all(leaf, [{"pattern": text} for text in map(expression, schema.patterns) if text])
    leaf = (or_null(leaf) if nullable else leaf) | notes
    return _Part(schema, model, nullable, notes, leaf, len(encode(leaf)))


def _relax(written: Json) -> None:
    if "oneOf" in written:
        written["anyOf"] = written.pop("oneOf")
    for keyword in ("not", "if", "then", "else", "maxContains"):
        written.pop(keyword, None)
