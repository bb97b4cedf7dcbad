"""Writes schemas as JSON Schema 2020-12, from the top down until the size budget is spent.

What does not fit is loosened: it is replaced by a schema that says less and accepts more.
"""

from collections import deque
from collections.abc import Callable, Sequence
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
    Selection,
    String,
    Union,
)
from retinue.codegen.generators.tools import limits
from retinue.codegen.generators.tools.keywords import (
    Json,
    ecma_pattern,
    enum_type,
    merge_all,
    notes_keywords,
    or_null,
    scalar_keywords,
    without_none,
)

LOOSENED = "(Too large to describe here in full.)"
# An enum with more values is written once, and may be loosened.
_FEW_VALUES = 12
# The approximate size of a schema that has no content yet.
_STUB_BYTES = 60


class _ResolvedSchema(NamedTuple):
    """The target of a schema's references, with the nullability and notes that the references add."""

    schema: Schema
    model: Model | None
    nullable: bool
    notes: Json
    leaf: Json | None
    """The complete JSON Schema, if it holds no nested schema."""
    size: int


class _CompositeNode:
    """A schema that holds other schemas. It is written once, however many places use it."""

    def __init__(self, resolved: _ResolvedSchema, depth: int) -> None:
        self.resolved, self.depth = resolved, depth
        self.uses: list[tuple[Json, _ResolvedSchema]] = []
        self.written: Json = {}
        self.is_complete = False


class SchemaWriter:
    """Writes one self-contained JSON Schema."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._resolved = _resolved_cache(document)
        is_huge = len(document.operations) > limits.HUGE_OPERATIONS
        self._budget = limits.HUGE_SCHEMA_BYTES if is_huge else limits.SCHEMA_BYTES
        self._nodes: dict[Schema, _CompositeNode] = {}
        self._queue: deque[_CompositeNode] = deque()
        self._depth = 0
        self._is_loose = False
        self._exact_only: list[Json] = []
        """The schemas whose keywords would refuse a valid value if a nested schema were loosened."""

    def add(self, schema: Schema) -> Json:
        """Return the JSON Schema for `schema`.

        Unless it is a leaf, it stays empty until `finish` fills it in.
        """
        resolved = self._resolve(schema)
        self._budget -= resolved.size
        if resolved.leaf is not None:
            if type(resolved.schema) is String and not all(map(ecma_pattern, resolved.schema.patterns)):
                self._is_loose = True
            return resolved.leaf
        if not (node := self._nodes.get(resolved.schema)):
            node = self._nodes[resolved.schema] = _CompositeNode(resolved, self._depth + 1)
            self._queue.append(node)
        target: Json = {}
        node.uses.append((target, resolved))
        return target

    def finish(self) -> Json:
        """Fill in the schemas that `add` returned, and return their `$defs`."""
        while self._queue:
            self._write(self._queue.popleft())
        if self._is_loose:
            for written in self._exact_only:
                _relax(written)
        definitions: Json = {}
        for node in self._nodes.values():
            written, model = node.written, node.resolved.model
            if len(node.uses) > 1 and (node.is_complete or "properties" in written):
                name = model.name.slug if model else f"_{len(definitions)}"
                definitions[name] = written
                written = {"$ref": f"#/$defs/{name}"}
            for target, resolved in node.uses:
                target |= (or_null(written) if resolved.nullable else written) | resolved.notes
                if not node.is_complete:
                    target["description"] = f"{target.get('description', '')} {LOOSENED}".lstrip()
        return definitions

    def _resolve(self, schema: Schema) -> _ResolvedSchema:
        if not (resolved := self._resolved.get(schema)):
            resolved = self._resolved[schema] = _resolve_schema(self._document, schema)
        return resolved

    def _write(self, node: _CompositeNode) -> None:
        schema, self._depth = node.resolved.schema, node.depth
        node.is_complete = node.depth <= limits.SCHEMA_DEPTH and self._size(schema) <= self._budget
        if node.is_complete:
            node.written = _WRITERS[type(schema)](self, schema)
            return
        self._is_loose = True
        if isinstance(schema, Object):
            node.written = self._first_properties(schema) if node.depth == 1 else {"type": "object"}
        elif isinstance(schema, Enum):
            node.written = enum_type(schema)
        elif isinstance(schema, Array):
            node.written = {"type": "array"}

    def _size(self, schema: Schema) -> int:
        """Estimate the bytes of a schema's top level."""
        match schema:
            case Object():
                parts = self._document.properties(schema).items()
                return sum([len(name) + self._resolve(part).size for name, part in parts])
            case Union():
                return sum([self._resolve(member).size for member in schema.members])
            case Enum():
                return len(encode(schema.values))
        return 0

    def _first_properties(self, schema: Object) -> Json:
        """Return a top-level object with as many properties as fit, the required ones first."""
        required = self._document.required(schema)
        properties = {}
        parts = self._document.properties(schema).items()
        for name, part in sorted(parts, key=lambda item: item[0] not in required):
            if len(name) + self._resolve(part).size <= self._budget:
                self._budget -= len(name)
                properties[name] = self.add(part)
        return without_none(
            {"type": "object", "properties": properties, "required": sorted(required) or None}
        )

    def _object(self, schema: Object) -> Json:
        parts, additional = self._document.properties(schema), schema.additional
        self._budget -= sum(map(len, parts))
        patterned = [(ecma_pattern(pattern), part) for pattern, part in schema.patterns]
        if not all(text for text, _ in patterned):
            self._is_loose = True
            patterned, additional = [], None
        by_pattern: Json = {}
        for text, part in patterned:
            written = self.add(part)
            by_pattern[str(text)] = {"allOf": [by_pattern[text], written]} if text in by_pattern else written
        keywords = {
            "type": "object",
            "properties": {name: self.add(part) for name, part in parts.items()} or None,
            "required": sorted(self._document.required(schema)) or None,
            "patternProperties": by_pattern or None,
            "additionalProperties": self._rest(additional),
            "propertyNames": self.add(schema.names) if schema.names else None,
            "minProperties": schema.min_properties or None,
            "maxProperties": schema.max_properties,
        }
        return without_none(keywords)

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
                without_none(
                    {"contains": self.add(rule.schema), "minContains": rule.least, "maxContains": rule.most}
                )
                for rule in schema.contains
            ]
            or None,
        }
        written = without_none(keywords)
        self._exact_only += written.get("allOf", ())
        return written

    def _union(self, schema: Union) -> Json:
        if selection := schema.selection:
            return {"anyOf": list(map(self.add, schema.members)), "allOf": self._cases(schema, selection)}
        written = {"oneOf" if schema.exclusive else "anyOf": list(map(self.add, schema.members))}
        self._exact_only.append(written)
        return written

    def _cases(self, union: Union, selection: Selection) -> list[Json]:
        """Return that an object must fit the member that it selects."""

        def having(values: Sequence[str]) -> Json:
            return {
                "type": "object",
                "required": [selection.name],
                "properties": {selection.name: {"enum": values}},
            }

        pairs = zip(union.members, selection.selectors, strict=True)
        cases = [{"if": having(by.values), "then": self.add(member)} for member, by in pairs if by.values]
        known = having([value for selector in selection.selectors for value in selector.values])
        if selection.default is not None:
            cases.append(
                {"if": {"type": "object", "not": known}, "then": self.add(union.members[selection.default])}
            )
        return cases or [{}]

    def _checked(self, schema: Checked) -> Json:
        conditions: list[Json] = []
        for condition in schema.conditions:
            operands = [
                {"required": list(operand.names)} if isinstance(operand, Has) else self.add(operand)
                for operand in condition.operands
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
        self._budget -= self._size(schema)
        return scalar_keywords(schema)


_WRITERS: dict[type, Callable[[SchemaWriter, Any], Json]] = {
    Object: SchemaWriter._object,
    Array: SchemaWriter._array,
    Union: SchemaWriter._union,
    Checked: SchemaWriter._checked,
    Enum: SchemaWriter._enum,
}


@lru_cache(maxsize=1)
def _resolved_cache(document: Document) -> dict[Schema, _ResolvedSchema]:
    """Return a document's cache of resolved schemas. Operations share most of their parameters and models."""
    return {}


def _resolve_schema(document: Document, schema: Schema) -> _ResolvedSchema:
    model = None
    nullable, notes = schema.nullable, notes_keywords(schema.notes)
    while isinstance(schema, Ref):
        model = document.models[schema.target]
        schema = model.schema
        nullable = nullable or schema.nullable
        notes = notes_keywords(schema.notes) | notes
    if type(schema) in _WRITERS and not (isinstance(schema, Enum) and len(schema.values) <= _FEW_VALUES):
        size = _STUB_BYTES + len(notes.get("description", ""))
        return _ResolvedSchema(schema, model, nullable, notes, None, size)
    leaf = scalar_keywords(schema)
    if isinstance(schema, String):
        merge_all(leaf, [{"pattern": text} for text in map(ecma_pattern, schema.patterns) if text])
    leaf = (or_null(leaf) if nullable else leaf) | notes
    return _ResolvedSchema(schema, model, nullable, notes, leaf, len(encode(leaf)))


def _relax(written: Json) -> None:
    """Weaken or remove the keywords that are only correct if the schemas inside them are exact."""
    if "oneOf" in written:
        written["anyOf"] = written.pop("oneOf")
    for keyword in ("not", "if", "then", "else", "maxContains"):
        written.pop(keyword, None)
