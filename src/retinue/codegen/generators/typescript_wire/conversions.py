"""Where a value has a `bigint` or a `Date`, which JSON lacks, for `places.ts`."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any, ClassVar

from retinue.codegen.authoring import (
    Array,
    Checked,
    Document,
    GeneratorInfo,
    Model,
    Object,
    Payload,
    Projection,
    Ref,
    Schema,
    Snippet,
    Union,
    indented,
    listed,
    quoted,
)
from retinue.codegen.generators.typescript import int64_of, is_bigint, may_be_date, uses_dates
from retinue.codegen.generators.typescript_wire.descriptions import runtime_source
from retinue.codegen.generators.typescript_wire.signatures import record
from retinue.codegen.lang.typescript import INDENT, ModelProjection, key, literal


def bigint_places(projection: Projection[Any], schema: Schema) -> Snippet:
    """Return the `Places` of `bigints.ts` for a schema, or an empty string if it has no `bigint`."""
    if int64_of(projection) != "bigint":
        return ""
    return _Places(projection, BigintFunction).of(schema)


def bigint_parser(projection: Projection[Any], payload: Payload) -> Snippet:
    """Return the function that reads a JSON body or item with its `bigint`s, or an empty string."""
    if payload.medium != "json" or not payload.model:
        return ""
    places = bigint_places(projection, payload.item or payload.model.schema)
    return places and f"{use_bigints(projection)}.parser({places})"


def use_bigints(projection: Projection[Any]) -> Snippet:
    """Import `bigints.ts`, and return its namespace."""
    return _use(projection, BigintFunction.folder)


def date_places(projection: Projection[Any], schema: Schema) -> Snippet:
    """Return the `Places` of `dates.ts` for a schema, or an empty string if it has no `Date`."""
    return _Places(projection, DateFunction).of(schema) if uses_dates(projection) else ""


def with_dates(projection: Projection[Any], function: str, schema: Schema, inner: Snippet) -> Snippet:
    """Return `inner` in a call of a function of `dates.ts`, or alone if the schema has no `Date`."""
    if not (places := date_places(projection, schema)):
        return inner
    return f"{use_dates(projection)}.{function}({', '.join(filter(None, [places, inner]))})"


def use_dates(projection: Projection[Any]) -> Snippet:
    """Import `dates.ts`, and return its namespace."""
    return _use(projection, DateFunction.folder)


def _use(projection: Projection[Any], name: str) -> Snippet:
    projection.publish(f"{name}/places.ts", runtime_source("places.ts"))
    projection.register(f"{name}/{name}.ts", f"* as ${name}", source=runtime_source(f"{name}.ts"))
    return f"${name}"


def other_properties(schema: Object) -> list[Schema]:
    """Return the schemas of the properties that an object does not name."""
    return [*filter(None, [schema.additional]), *(part for _, part in schema.patterns)]


def alternatives(schema: Schema) -> list[Schema]:
    """Return the schemas that describe the same value as `schema`, without following a reference."""
    if isinstance(schema, Checked):
        operands = (one for rule in schema.conditions if rule.keyword == "allOf" for one in rule.operands)
        return [schema.schema, *(one for one in operands if isinstance(one, Ref | Object | Checked))]
    if isinstance(schema, Object):
        return [schema.base] if schema.base else []
    return list(schema.members) if isinstance(schema, Union) else []


def _parts(schema: Schema) -> Iterator[Schema]:
    """Yield a schema and all that is inside it, without following references."""
    pending = [schema]
    while pending:
        yield (schema := pending.pop())
        pending += alternatives(schema)
        if isinstance(schema, Array):
            pending += [*schema.prefix, schema.items]
        elif isinstance(schema, Object):
            pending += [*schema.properties.values(), *other_properties(schema)]


@lru_cache(maxsize=2)
def _models_with(document: Document, test: Callable[[Document, Schema], bool]) -> set[str]:
    """Return the keys of the models that have, at any depth, a schema that passes the test."""
    users, pending = defaultdict(list), []
    for name, model in document.models.items():
        for part in _parts(model.schema):
            if isinstance(part, Ref):
                users[part.target].append(name)
            elif test(document, part):
                pending.append(name)
    found = set()
    while pending:
        if (name := pending.pop()) not in found:
            found.add(name)
            pending += users[name]
    return found


class _Places:
    def __init__(self, projection: Projection[Any], kind: "type[_PlacesFunction]") -> None:
        self._projection, self._document, self._kind = projection, projection.document, kind

    def of(self, schema: Schema) -> Snippet:
        if isinstance(schema, Ref):
            has_any = schema.target in _models_with(self._document, self._kind.converts)
            return self._model(schema) if has_any else ""
        if self._kind.converts(self._document, schema):
            return "true"
        members = []
        if isinstance(schema, Array):
            members = self._list(schema)
        elif isinstance(schema, Object):
            members = self._record(schema)
        elif isinstance(schema, Union) and (selection := self._document.selection(schema)):
            codes = [self.of(member) for member in schema.members]
            pairs = zip(selection.selectors, codes, strict=True)
            cases = [f"[{literal(list(selector.values))}, {code or 'false'}]" for selector, code in pairs]
            table = [f"tag: {quoted(selection.name)}", listed("cases: [", cases, "]", INDENT)]
            return record(table) if any(codes) else ""
        also = list(dict.fromkeys(filter(None, map(self.of, alternatives(schema)))))
        if len(also) == 1 and not members:
            return also[0]
        members += [listed("also: [", also, "]", INDENT)] if also else []
        return record(members) if members else ""

    def _model(self, schema: Ref) -> Snippet:
        projection, model = self._projection, self._document.models[schema.target]
        kind = self._kind
        if isinstance(projection, kind):
            return projection.insert(kind, model)
        projection.register(kind.export_path(model), f"* as {kind.namespace}")
        return f"{kind.namespace}.{projection.require(kind, model)}"

    def _list(self, schema: Array) -> list[Snippet]:
        prefix, items = [self.of(one) for one in schema.prefix], self.of(schema.items)
        members = [f"items: {items}"] if items else []
        if prefix and (items or any(prefix)):
            members.append(listed("prefix: [", [one or "false" for one in prefix], "]", INDENT))
        return members

    def _record(self, schema: Object) -> list[Snippet]:
        others = next(filter(None, map(self.of, other_properties(schema))), "")
        named = {name: self.of(part) for name, part in schema.properties.items()}
        entries = [f"{key(name)}: {code or 'false'}" for name, code in named.items() if code or others]
        members = [f"properties: {record(entries)}"] if entries else []
        return [*members, f"others: {others}"] if others else members


class _PlacesFunction(ModelProjection):
    """A function that returns the places of one kind of value in a model."""

    generator = GeneratorInfo("typescript-wire")
    folder: ClassVar[str]
    namespace: ClassVar[str]
    """The name that the functions are imported by. No operation's name has a `$`."""

    @staticmethod
    def converts(document: Document, schema: Schema) -> bool:
        raise NotImplementedError

    @staticmethod
    def identifier(subject: Model) -> str:
        return f"in{subject.name.pascal}"

    @classmethod
    def export_path(cls, subject: Model) -> str:
        return f"{cls.folder}/models.ts"

    def render(self, subject: Model) -> Snippet:
        head = f"export function {self.identifier(subject)}(): {_use(self, self.folder)}.Places"
        body = indented(f"return {_Places(self, type(self)).of(subject.schema) or 'false'};", INDENT)
        return f"{head} {{\n{body}\n}}"


class BigintFunction(_PlacesFunction):
    folder, namespace = "bigints", "$places"
    converts = staticmethod(is_bigint)


class DateFunction(_PlacesFunction):
    folder, namespace = "dates", "$datePlaces"
    converts = staticmethod(may_be_date)
