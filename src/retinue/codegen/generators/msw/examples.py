"""The document's own values for a schema: its examples and its default, where they fit."""

from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from typing import Any

from retinue.codegen.authoring import Array, Checked, Document, Object, Schema, Union
from retinue.codegen.generators.msw.judging import Judge, item_schema, member_schemas
from retinue.codegen.generators.msw.limits import CANDIDATES
from retinue.codegen.generators.msw.matching import TooHard


class Untyped(dict[str, Any]):
    """An object that fits its schema in a way that its TypeScript type may not know of."""


def written(document: Document, schema: Schema) -> Iterator[Any]:
    values = [one for one in document.examples(schema)[:CANDIDATES] if one is not None]
    # An empty or zero default shows nothing, and beside a format it is seldom a value of that format.
    if schema.notes and schema.notes.default:
        values.append(schema.notes.default)
    for value in values:
        judge = Judge(document)
        with suppress(TooHard):
            if _is_exact(value) and judge.fits(schema, seen := _as_seen(document, judge, schema, value)):
                yield seen


def _as_seen(document: Document, judge: Judge, schema: Schema, value: Any) -> Any:
    """A copy without the properties that this view hides, such as a password."""
    judge.spend()
    match document.resolve(schema), value:
        case Object() as found, dict():
            parts = document.properties(found)
            hidden = {name for one in document.lineage(found) for name in one.hidden}
            seen = {}
            for name in (name for name in value if name not in hidden):
                asked = [parts[name]] if name in parts else member_schemas(found, name)
                seen[name] = (
                    _as_seen(document, judge, asked[0], value[name]) if asked else deepcopy(value[name])
                )
            return Untyped(seen) if found.patterns or (parts and seen.keys() - parts.keys()) else seen
        case Array() as found, list():
            return [_as_seen(document, judge, item_schema(found, at), one) for at, one in enumerate(value)]
        case Union() as found, dict() | list():
            views = ((member, _as_seen(document, judge, member, value)) for member in found.members)
            return next((seen for member, seen in views if judge.fits(member, seen)), value)
        case Checked() as found, _:
            return _as_seen(document, judge, found.schema, value)
    return deepcopy(value)


def _is_exact(value: Any) -> bool:
    """Whether JavaScript would hold the same numbers."""
    if isinstance(value, dict | list):
        return all(map(_is_exact, value.values() if isinstance(value, dict) else value))
    return not isinstance(value, int | float) or abs(value) < 2**53
