"""Masks for the models that lack a `readOnly` or `writeOnly` property, and would keep it as unknown."""

from collections import defaultdict
from functools import lru_cache
from typing import Any

from retinue.codegen.authoring import (
    Array,
    Checked,
    Document,
    Enum,
    GeneratorInfo,
    Model,
    Object,
    Projection,
    Ref,
    Schema,
    Snippet,
    Union,
    indented,
    listed,
    quoted,
)
from retinue.codegen.generators.python_http.publishing import runtime
from retinue.codegen.lang.python import INDENT, ModelProjection, literal


def mask_of(projection: Projection[Any], model: Model) -> Snippet:
    """Empty where the model hides nothing."""
    if model not in _hiding(projection.document):
        return ""
    while isinstance(model.schema, Ref):
        model = projection.document.models[model.schema.target]
    if isinstance(projection, Mask):
        return projection.insert(Mask, model)
    projection.register("_masks.py", "*")
    return f"_masks.{projection.require(Mask, model)}"


class Mask(ModelProjection):
    generator = GeneratorInfo("python-http")

    @staticmethod
    def identifier(subject: Model) -> str:
        return f"as_{subject.name.snake}"

    @staticmethod
    def export_path(subject: Model) -> str:
        return "_masks.py"

    def render(self, subject: Model) -> Snippet:
        body = indented(f"return {self._mask(subject.schema)}(value)", INDENT)
        return f"def {self.identifier(subject)}(value: object) -> object:\n{body}"

    def _mask(self, schema: Schema | None) -> Snippet:
        match schema:
            case Ref():
                return mask_of(self, self.document.models[schema.target])
            case Checked():
                return self._mask(schema.schema)
            case Array() if item := self._every([*schema.prefix, schema.items]):
                return self._call("each", item)
            case Union() if schema.tag and (tagged := self._by_tag(schema, schema.tag)):
                return self._call("by_tag", quoted(schema.tag), _table(tagged))
            case Union():  # nothing tells the members apart for sure
                return self._every(list(schema.members))
            case Object():
                return self._record(schema)
        return ""

    def _record(self, schema: Object) -> Snippet:
        parts, others = self.document.properties(schema), self._mask(schema.additional)
        hidden = {name for one in self.document.lineage(schema) for name in one.hidden} - parts.keys()
        inside = {name: mask for name, part in parts.items() if (mask := self._mask(part))}
        if others:
            inside = {name: inside.get(name) or runtime(self, "masks", "keep") for name in parts}
        arguments = [literal(sorted(hidden)), _table(inside), *filter(None, [others])]
        return self._call("record", *arguments) if hidden or inside or others else ""

    def _by_tag(self, union: Union, tag: str) -> dict[str, Snippet]:
        """Empty unless each member's tag can be seen."""
        masks: dict[str, Snippet] = {}
        for member in union.members:
            record = self.document.resolve(member)
            label = self.document.properties(record).get(tag) if isinstance(record, Object) else None
            if not (label and isinstance(label := self.document.resolve(label), Enum)):
                return {}
            if mask := self._mask(member):
                masks |= dict.fromkeys(map(str, label.values), mask)
        return masks

    def _every(self, schemas: list[Schema]) -> Snippet:
        masks = list(dict.fromkeys(filter(None, map(self._mask, schemas))))
        return self._call("every", *masks) if len(masks) > 1 else "".join(masks)

    def _call(self, name: str, *arguments: Snippet) -> Snippet:
        return listed(f"{runtime(self, 'masks', name)}(", list(arguments), ")", INDENT)


def _table(masks: dict[str, Snippet]) -> Snippet:
    return listed("{", [f"{quoted(name)}: {mask}" for name, mask in masks.items()], "}", INDENT)


@lru_cache(maxsize=1)
def _hiding(document: Document) -> set[Model]:
    """The models that hide a property, or lead to one that does."""
    users: dict[Model, list[Model]] = defaultdict(list)
    found = []
    for model in document.models.values():
        pending: list[Schema | None] = [model.schema]
        while pending:
            schema = pending.pop()
            if type(schema) is Ref:
                users[document.models[schema.target]].append(model)
            elif type(schema) is Object:
                pending += (*schema.properties.values(), schema.additional, schema.base)
                found += [model] if schema.hidden else []
            elif type(schema) is Array:
                pending += (*schema.prefix, schema.items)
            elif type(schema) is Union:
                pending += schema.members
            elif type(schema) is Checked:
                pending.append(schema.schema)
    for model in found:  # it grows meanwhile
        found += users.pop(model, ())
    return set(found)
