"""Where a value has integers that a `number` could round, for `integers.ts`."""

from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, TypeAlias

from retinue.codegen.authoring import (
    Array,
    Checked,
    Document,
    Number,
    Object,
    Projection,
    Ref,
    Schema,
    Union,
)
from retinue.codegen.generators.typescript import int64_of
from retinue.codegen.generators.typescript_wire.conversions import alternatives, other_properties

Places: TypeAlias = "bool | dict[str, Places]"
"""The `Places` of `integers.ts`, or False if there are none."""

_MAX_PLACES = 40
"""A model with more places, or in a cycle, has all its numbers checked, which keeps bundles small."""


def integer_places(projection: Projection[Any], schemas: Iterable[Schema]) -> Places:
    """Return the places to check in a value of any of the schemas."""
    if int64_of(projection) == "rounded":
        return False
    return _merged(map(_integers_of(projection.document).of, schemas))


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
        inside = [*schema.prefix, schema.items] if isinstance(schema, Array) else alternatives(schema)
        places = _merged([isinstance(schema, Object) and self._named(schema), *map(self.of, inside)])
        return _count(places) > _MAX_PLACES or places

    def _named(self, schema: Object) -> Places:
        if any(map(self.of, other_properties(schema))):
            return True
        return {name: places for name, part in schema.properties.items() if (places := self.of(part))}


@lru_cache(maxsize=1)
def _integers_of(document: Document) -> _Integers:
    return _Integers(document)
