"""The outline of a response, such as `[{id, name, owner {login}}]`, for a model to select from."""

from functools import lru_cache

from retinue.codegen.authoring import Array, Checked, Document, Object, Schema, Union
from retinue.codegen.generators.tools.limits import OUTLINE_CHARACTERS, OUTLINE_DEPTH

# With fewer characters than this, the names inside a property are left out.
_MIN_BUDGET = 30


class _OutlineWriter:
    def __init__(self, document: Document) -> None:
        self._document = document
        self._cache: dict[tuple[Schema, int, int], str] = {}

    def of(self, schema: Schema, budget: int, depth: int) -> str:
        """Return a schema's outline in about `budget` characters. A scalar's outline is empty."""
        key = self._document.resolve(schema), budget, depth
        if key not in self._cache:
            self._cache[key] = self._write(*key) if depth else ""
        return self._cache[key]

    def _write(self, schema: Schema, budget: int, depth: int) -> str:
        match schema:
            case Array():
                return f"[{self.of(schema.items, budget - 2, depth - 1)}]"
            case Checked():
                return self.of(schema.schema, budget, depth - 1)
            case Union():
                outlines = (self.of(member, budget, depth - 1) for member in schema.members)
                return next(filter(None, outlines), "")
            case Object():
                return f"{{{self._names(self._document.properties(schema), budget - 2, depth - 1)}}}"
        return ""

    def _names(self, properties: dict[str, Schema], budget: int, depth: int) -> str:
        line = ", ".join(properties)
        if len(line) > budget:
            return f"{line[: budget - 1].rpartition(' ')[0]} …".lstrip()
        resolve = self._document.resolve
        nested = {name for name, part in properties.items() if type(resolve(part)) in _NESTED}
        if not nested:
            return line
        share = (budget - len(line)) // len(nested) - 1
        if share < _MIN_BUDGET:
            return line
        return ", ".join(
            f"{name} {self.of(part, share, depth)}".rstrip() if name in nested else name
            for name, part in properties.items()
        )


_NESTED = (Array, Checked, Object, Union)
_outlines_of = lru_cache(maxsize=1)(_OutlineWriter)


def outline(document: Document, schema: Schema) -> str:
    return _outlines_of(document).of(schema, OUTLINE_CHARACTERS, OUTLINE_DEPTH)
