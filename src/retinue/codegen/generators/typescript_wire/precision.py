"""Where a value has integers that a `number` could round, for `integers.ts` and `bigints.ts`."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any, TypeAlias

from retinue.codegen.authoring import (
    Array,
    Checked,
    Document,
    GeneratorInfo,
    Model,
    Number,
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
from retinue.codegen.generators.typescript import int64_of, is_bigint
from retinue.codegen.generators.typescript_wire.descriptions import runtime_source
from retinue.codegen.generators.typescript_wire.signatures import record
from retinue.codegen.lang.typescript import INDENT, ModelProjection, key, literal

Places: TypeAlias = "bool | dict[str, Places]"
"""The `Places` of `integers.ts`, or False if there are none."""

_MAX_PLACES = 40
"""A model with more places, or in a cycle, has all its numbers checked, which keeps bundles small."""
_BIGINTS = "bigints/models.ts"


def integer_places(projection: Projection[Any], schemas: Iterable[Schema]) -> Places:
    """Return the places to check in a value of any of the schemas."""
    if int64_of(projection) == "rounded":
        return False
    return _merged(map(_integers_of(projection.document).of, schemas))


def bigint_places(projection: Projection[Any], schema: Schema) -> Snippet:
    """Return the `Places` of `bigints.ts` for a schema, or an empty string if it has no `bigint`."""
    if int64_of(projection) != "bigint":
        return ""
    return _BigintPlaces(projection).of(schema)


def bigint_parser(projection: Projection[Any], payload: Payload) -> Snippet:
    """Return the function that reads a JSON body or item with its `bigint`s, or an empty string."""
    if payload.medium != "json" or not payload.model:
        return ""
    places = bigint_places(projection, payload.item or payload.model.schema)
    return places and f"{use_bigints(projection)}.parser({places})"


def use_bigints(projection: Projection[Any]) -> Snippet:
    """Import `bigints.ts`, and return its namespace."""
    projection.register("bigints/bigints.ts", "* as $bigints", source=runtime_source("bigints.ts"))
    return "$bigints"


def _merged(choices: Iterable[Places]) -> Places:
    found = [one for one in choices if one]
    if len(found) < 2:
        return found[0] if found else False
    tables = [one for one in found if isinstance(one, dict)]
    if len(tables) < len(found):
        return True
    by_name = defaultdict(list)
    for table in tables:
        for name, inner in table.items():
            by_name[name].append(inner)
    return {name: _merged(inner) for name, inner in by_name.items()}


def _count(places: Places) -> int:
    return sum(1 + _count(inner) for inner in places.values()) if isinstance(places, dict) else 0


def _others(schema: Object) -> list[Schema]:
    """Return the schemas of the properties that an object does not name."""
    return [*filter(None, [schema.additional]), *(part for _, part in schema.patterns)]


def _alternatives(schema: Schema) -> list[Schema]:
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
        pending += _alternatives(schema)
        if isinstance(schema, Array):
            pending += [*schema.prefix, schema.items]
        elif isinstance(schema, Object):
            pending += [*schema.properties.values(), *_others(schema)]


class _Integers:
    def __init__(self, document: Document) -> None:
        self._document = document
        self._known: dict[str, Places] = {}

    def of(self, schema: Schema) -> Places:
        if isinstance(schema, Number):
            return schema.integer
        if not isinstance(schema, Ref | Array | Object | Union | Checked):
            return False
        if isinstance(schema, Ref):
            if schema.target not in self._known:
                model = self._document.models[schema.target]
                self._known[schema.target] = bool(model.cycle or model.tangled) or self.of(model.schema)
            return self._known[schema.target]
        inside = [*schema.prefix, schema.items] if isinstance(schema, Array) else _alternatives(schema)
        places = _merged([isinstance(schema, Object) and self._named(schema), *map(self.of, inside)])
        return _count(places) > _MAX_PLACES or places

    def _named(self, schema: Object) -> Places:
        if any(map(self.of, _others(schema))):
            return True
        return {name: places for name, part in schema.properties.items() if (places := self.of(part))}


@lru_cache(maxsize=1)
def _integers_of(document: Document) -> _Integers:
    return _Integers(document)


@lru_cache(maxsize=1)
def _with_bigints(document: Document) -> set[str]:
    """Return the keys of the models that have a `bigint` at any depth."""
    users, pending = defaultdict(list), []
    for name, model in document.models.items():
        for part in _parts(model.schema):
            if isinstance(part, Ref):
                users[part.target].append(name)
            elif is_bigint(document, part):
                pending.append(name)
    found = set()
    while pending:
        if (name := pending.pop()) not in found:
            found.add(name)
            pending += users[name]
    return found


class _BigintPlaces:
    def __init__(self, projection: Projection[Any]) -> None:
        self._projection, self._document = projection, projection.document

    def of(self, schema: Schema) -> Snippet:
        if isinstance(schema, Ref):
            return self._model(schema) if schema.target in _with_bigints(self._document) else ""
        if is_bigint(self._document, schema):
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
        also = list(dict.fromkeys(filter(None, map(self.of, _alternatives(schema)))))
        if len(also) == 1 and not members:
            return also[0]
        members += [listed("also: [", also, "]", INDENT)] if also else []
        return record(members) if members else ""

    def _model(self, schema: Ref) -> Snippet:
        projection, model = self._projection, self._document.models[schema.target]
        if isinstance(projection, BigintFunction):
            return projection.insert(BigintFunction, model)
        projection.register(_BIGINTS, "* as $places")  # no operation's name has a `$`
        return f"$places.{projection.require(BigintFunction, model)}"

    def _list(self, schema: Array) -> list[Snippet]:
        prefix, items = [self.of(one) for one in schema.prefix], self.of(schema.items)
        members = [f"items: {items}"] if items else []
        if prefix and (items or any(prefix)):
            members.append(listed("prefix: [", [one or "false" for one in prefix], "]", INDENT))
        return members

    def _record(self, schema: Object) -> list[Snippet]:
        others = next(filter(None, map(self.of, _others(schema))), "")
        named = {name: self.of(part) for name, part in schema.properties.items()}
        entries = [f"{key(name)}: {code or 'false'}" for name, code in named.items() if code or others]
        members = [f"properties: {record(entries)}"] if entries else []
        return [*members, f"others: {others}"] if others else members


class BigintFunction(ModelProjection):
    """A function that returns the places of a model's `bigint`s."""

    generator = GeneratorInfo("typescript-wire")

    @staticmethod
    def identifier(subject: Model) -> str:
        return f"in{subject.name.pascal}"

    @staticmethod
    def export_path(subject: Model) -> str:
        return _BIGINTS

    def render(self, subject: Model) -> Snippet:
        head = f"export function {self.identifier(subject)}(): {use_bigints(self)}.Places"
        body = indented(f"return {_BigintPlaces(self).of(subject.schema) or 'false'};", INDENT)
        return f"{head} {{\n{body}\n}}"
