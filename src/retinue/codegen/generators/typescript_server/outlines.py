"""Describes which fields a reply may have, as the `Outline` of `trimming.ts`.

A value with further fields, such as a database row, still compiles.
"""

from collections.abc import Iterable
from typing import Any

from retinue.codegen.authoring import (
    Anything,
    Array,
    Checked,
    Model,
    Nothing,
    Object,
    Payload,
    Projection,
    Ref,
    Schema,
    Snippet,
    Union,
    extra_fields,
    listed,
    quoted,
)
from retinue.codegen.generators.typescript_wire import record
from retinue.codegen.lang.typescript import INDENT, ModelProjection, key, literal, patterns

_NESTED = Array | Checked | Object | Union
_ANYTHING, _SCALAR, _NEVER = "trimming.anything", "null", "[]"


def outline_member(
    projection: Projection[Any], outline: "type[ModelOutline]", payload: Payload
) -> list[Snippet]:
    """Return the `outline` member of a reply's payload, or an empty list if it cannot have fields."""
    model = payload.model
    if not (model and isinstance(projection.document.resolve(model.schema), _NESTED)):
        return []
    while isinstance(model.schema, Ref):
        model = projection.document.models[model.schema.target]
    projection.register(outline.export_path(model), "* as $outlines")  # no operation's name has a `$`
    return [f"outline: $outlines.{projection.require(outline, model)}"]


class ModelOutline(ModelProjection):
    """The constant with a model's outline."""

    @staticmethod
    def identifier(subject: Model) -> str:
        return f"of{subject.name.pascal}"

    @classmethod
    def export_path(cls, subject: Model) -> str:
        return f"outlines/{cls.generator.name}.ts"

    def render(self, subject: Model) -> Snippet:
        self.register(f"{self.generator.name}/trimming.ts", "* as trimming")
        return f"export const {self.identifier(subject)}: trimming.Outline = {self._code(subject.schema)};"

    def _code(self, schema: Schema) -> Snippet:
        match schema:
            case Anything():
                return _ANYTHING
            case Ref() if isinstance(self.document.resolve(schema), Anything | _NESTED):
                return f"() => {self.insert(type(self), self.document.models[schema.target])}"
            case Array():
                items = self._either([*schema.prefix, schema.items])
                return _SCALAR if items == _SCALAR else record([f"items: {items}"])
            case Object():
                return self._object(schema)
            case Union():
                return self._union(schema)
            case Checked():
                return self._checked(schema)
        return _SCALAR

    def _either(self, schemas: Iterable[Schema]) -> Snippet:
        codes = [code for code in dict.fromkeys(map(self._code, schemas)) if code != _SCALAR]
        return listed("[", codes, "]", INDENT) if len(codes) > 1 else next(iter(codes), _SCALAR)

    def _object(self, schema: Object) -> Snippet:
        # A reply's own model has no `writeOnly` properties, but a subtype that stands in for it does.
        fields = {
            name: _NEVER if self.document.is_write_only(part) else self._code(part)
            for name, part in schema.properties.items()
        }
        members = [_fields(fields)]
        if schema.base:
            members.append(f"base: {self._code(schema.base)}")
        if schema.patterns:
            pairs = [f"[{patterns.literal(names)}, {self._code(part)}]" for names, part in schema.patterns]
            members.append(listed("patterns: [", pairs, "]", INDENT))
        others = schema.additional or Anything(schema.at)
        is_closed = isinstance(others, Nothing) and not others.nullable
        if extra_fields(self.document, schema) is None and not is_closed:
            members.append(f"others: {self._code(others)}")
        return record([*members, *self._subtypes(schema)])

    def _subtypes(self, schema: Object) -> list[Snippet]:
        tag, places = self.document.subtypes.get(schema.at, ("", {}))
        cases = [
            f"[{literal([value])}, () => {self.insert(type(self), self.document.models[at])}]"
            for value, at in places.items()
            if at in self.document.models
        ]
        return [f"tag: {quoted(tag)}", listed("subtypes: [", cases, "]", INDENT)] if cases else []

    def _union(self, union: Union) -> Snippet:
        if not (selection := self.document.selection(union)):
            return self._either(union.members)
        members = [
            f"[{literal(list(selector.values))}, {self._code(member)}]"
            for member, selector in zip(union.members, selection.selectors, strict=True)
        ]
        return record([f"tag: {quoted(selection.name)}", listed("members: [", members, "]", INDENT)])

    def _checked(self, schema: Checked) -> Snippet:
        own, fields = self._code(schema.schema), extra_fields(self.document, schema)
        records = self.document.objects(schema)
        if fields is None and all(extra_fields(self.document, one) is not None for one in records):
            return _ANYTHING  # a condition allows more
        if not fields:
            return own
        more = _fields({name: self._either(parts) for name, parts in fields.items()})
        return listed("[", [own, record([more])], "]", INDENT)


def _fields(codes: dict[str, Snippet]) -> Snippet:
    return f"fields: {record([f'{key(name)}: {code}' for name, code in codes.items()])}"
