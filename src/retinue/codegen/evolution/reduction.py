"""Reducing schemas to shapes. A view or fragment, such as `PetInput`, counts as another name of its model."""

import math
from contextlib import suppress

from msgspec import UNSET

from retinue.codegen import limits
from retinue.codegen.document.model import schemas
from retinue.codegen.document.model.document import Document
from retinue.codegen.document.model.inline import is_record
from retinue.codegen.document.model.items import Model
from retinue.codegen.document.model.names import fingerprint
from retinue.codegen.document.model.schemas import Schema
from retinue.codegen.evolution.shapes import ANY_OTHER, SchemaShape, Type, signature, value_text

_PLAIN: dict[type, Type] = {schemas.Boolean: "boolean", schemas.File: "file", schemas.Nothing: "nothing"}


class Reducer:
    """Reduces one document's schemas, and collects the models that they refer to."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._components = set(document.components)
        self._sources = {key: self._source(key) for key in document.models}
        self._names: dict[Model, list[str]] = {}
        for key, model in document.models.items():
            self._names.setdefault(self._sources[key], []).append(model.name.pascal)
        self._shapes: dict[str, SchemaShape] = {}
        self._pending: list[tuple[str, Model]] = []
        self._referred: set[str] = set()
        self.too_deep: set[str] = set()

    def refer(self, model: Model) -> str:
        """Include a model in the snapshot, and return its key there."""
        key = model.item if model in self._components else model.name.pascal
        if key not in self._referred:
            self._referred.add(key)
            self._pending.append((key, model))
        return key

    def models(self) -> dict[str, SchemaShape]:
        """Return the shape of every model that has been referred to, directly or through another."""
        while self._pending:
            key, model = self._pending.pop()
            self._shapes[key] = self._reduce_model(model)
        return self._shapes

    def part(self, key: str) -> SchemaShape:
        """Return the shape of an operation's model: inline if the operation owns it, or else a reference."""
        model = self._sources[key]
        return self._reduce_model(model) if model.tag else SchemaShape("ref", self.refer(model), at=model.at)

    def reduce(self, schema: Schema, owner: Model | None = None, depth: int = 0) -> SchemaShape:
        if depth < limits.SNAPSHOT_DEPTH:
            shape = self._reduce_type(schema, owner, depth + 1)
        else:
            shape = SchemaShape("any")
            self.too_deep.add(schema.at)
        shape.at = schema.at
        shape.null = shape.null or schema.nullable
        if notes := schema.notes:
            shape.deprecated = notes.deprecated
            shape.about = fingerprint(notes.description) if notes.description else ""
            shape.default = "" if notes.default is UNSET else value_text(notes.default)
            if notes.read_only:
                shape.only = "responses"
            else:
                shape.only = "requests" if notes.write_only else None
        if owner and depth and is_record(schema):
            with suppress(KeyError):  # the name belongs to the `Checked` around this object
                shape.names = (self._document.inline(owner, schema).name.pascal,)
        return shape

    def _source(self, key: str) -> Model:
        """Return the model that a view or a fragment was derived from, or else the model itself."""
        models = self._document.models
        first, _, rest = key.partition(" ")
        if self._document.is_graphql:
            source = first
        elif first in ("Input", "Output"):
            source = rest
        else:
            source = ""
        return models[source] if source in models and models[source].at == models[key].at else models[key]

    def _reduce_model(self, model: Model) -> SchemaShape:
        shape = self.reduce(model.schema, model)
        shape.at = model.at
        shape.names = tuple(sorted(self._names[model], key=lambda name: (len(name), name)))
        return shape

    def _reduce_type(self, schema: Schema, owner: Model | None, depth: int) -> SchemaShape:
        def inner(part: Schema) -> SchemaShape:
            return self.reduce(part, owner, depth)

        match schema:
            case schemas.Ref():
                return SchemaShape("ref", self.refer(self._sources[schema.target]))
            case schemas.String():
                bounds = _bounds(minLength=schema.min_length or None, maxLength=schema.max_length)
                rules = tuple(sorted(f"pattern {one.source}" for one in schema.patterns))
                return SchemaShape("string", format=schema.format or "", bounds=bounds, rules=rules)
            case schemas.Number():
                return _number(schema)
            case schemas.Enum():
                return SchemaShape("enum", values=tuple(sorted(schema.values, key=value_text)))
            case schemas.Array():
                bounds = _bounds(minItems=schema.min_items or None, maxItems=schema.max_items)
                contains = [
                    _rule("contains", inner(one.schema), one.least, one.most) for one in schema.contains
                ]
                rules = tuple(sorted([*contains, "uniqueItems"] if schema.unique else contains))
                prefix = tuple(map(inner, schema.prefix))
                return SchemaShape(
                    "array", bounds=bounds, rules=rules, items=inner(schema.items), prefix=prefix
                )
            case schemas.Object():
                return self._object(schema, owner, depth)
            case schemas.Union():
                return _union(schema, tuple(map(inner, schema.members)))
            case schemas.Checked():
                shape = inner(schema.schema)
                for one in schema.conditions:
                    parts = [
                        sorted(x.names) if isinstance(x, schemas.Has) else inner(x) for x in one.operands
                    ]
                    shape.rules = tuple(sorted((*shape.rules, _rule(one.keyword, *parts))))
                return shape
        return SchemaShape(_PLAIN.get(type(schema), "any"))

    def _object(self, schema: schemas.Object, owner: Model | None, depth: int) -> SchemaShape:
        document, properties = self._document, {}
        required, renamed = document.required(schema), document.renamed(schema)
        for name, part in document.properties(schema).items():
            shape = properties[name] = self.reduce(part, owner, depth)
            shape.required, shape.spelling = name in required, renamed.get(name, "")
            if arguments := document.arguments.get(part.at):
                shape.arguments = self.reduce(arguments, None, depth + 1)
        if document.is_graphql:
            properties.pop("__typename", None)
        rules = [
            _rule(f"patternProperties {key.source}", self.reduce(x, None, depth))
            for key, x in schema.patterns
        ]
        if schema.names:
            rules.append(_rule("propertyNames", self.reduce(schema.names, None, depth)))
        rules += [f"required {name}" for name in required - properties.keys() - {"__typename"}]
        others = self.reduce(schema.additional, owner, depth) if schema.additional else None
        return SchemaShape(
            "object",
            bounds=_bounds(minProperties=schema.min_properties or None, maxProperties=schema.max_properties),
            rules=tuple(sorted(rules)),
            properties=properties,
            others=None if others and others.type == "any" else others,
        )


def _union(schema: schemas.Union, members: tuple[SchemaShape, ...]) -> SchemaShape:
    if not schema.selection:
        return SchemaShape(
            "union", members=members, exclusive=schema.exclusive, discriminator=schema.tag or ""
        )
    for member, selector in zip(members, schema.selection.selectors, strict=True):
        others = [ANY_OTHER] if selector.is_default else []
        member.selected_by = tuple(sorted([*map(value_text, selector.values), *others]))
    return SchemaShape("union", members=members, discriminator=schema.selection.name)


def _number(schema: schemas.Number) -> SchemaShape:
    bounds = _bounds(
        minimum=schema.minimum,
        maximum=schema.maximum,
        exclusiveMinimum=schema.exclusive_minimum,
        exclusiveMaximum=schema.exclusive_maximum,
    )
    rules = tuple(sorted(f"multipleOf {one}".removesuffix(".0") for one in schema.multiples))
    return SchemaShape(
        "integer" if schema.integer else "number", format=schema.format or "", bounds=bounds, rules=rules
    )


def _bounds(**given: float | None) -> dict[str, int | float]:
    return {name: one for name, one in given.items() if one is not None and abs(one) < math.inf}


def _rule(keyword: str, *operands: object) -> str:
    """Return a rule for a condition: its keyword and a hash of its operands, enough to see a change."""
    texts = [signature(one).hex() if isinstance(one, SchemaShape) else repr(one) for one in operands]
    return f"{keyword} #{fingerprint(' '.join(texts if keyword == 'if' else sorted(texts)))}"
