"""The outline of a response, such as `[{id, name, owner {login}}]`, for a model to select from."""

from functools import lru_cache

from retinue.codegen.authoring import Array, Checked, Document, Object, Schema, Union
from retinue.codegen.generators.tools.limits import OUTLINE_CHARACTERS, OUTLINE_DEPTH

# With less room than this, the names inside a property are left out.
_LEAST_ROOM = 30


class _Outlines:
    def __init__(self, document: Document) -> None:
        self._document = document
        self._known: dict[tuple[Schema, int, int], str] = {}

    def of(self, schema: Schema, room: int, depth: int) -> str:
        """Empty for a scalar."""
        key = self._document.resolve(schema), room, depth
        if key not in self._known:
            self._known[key] = self._write(*key) if depth else ""
        return self._known[key]

    def _write(self, schema: Schema, room: int, depth: int) -> str:
        match schema:
            case Array():
                return f"[{self.of(schema.items, room - 2, depth - 1)}]"
            case Checked():
                return self.of(schema.schema, room, depth - 1)
            case Union():
                return next(filter(None, (self.of(one, room, depth - 1) for one in schema.members)), "")
            case Object():
                return f"{{{self._names(self._document.properties(schema), room - 2, depth - 1)}}}"
        return ""

    def _names(self, properties: dict[str, Schema], room: int, depth: int) -> str:
        line = ", ".join(properties)
        if len(line) > room:
            return f"{line[: room - 1].rpartition(' ')[0]} …".lstrip()
        resolve = self._document.resolve
        nested = {name for name, part in properties.items() if type(resolve(part)) in _NESTED}
        if not nested or (share := (room - len(line)) // len(nested) - 1) < _LEAST_ROOM:
            return line
        return ", ".join(
            f"{name} {self.of(part, share, depth)}".rstrip() if name in nested else name
            for name, part in properties.items()
        )


_NESTED = (Array, Checked, Object, Union)
_outlines_of = lru_cache(maxsize=1)(_Outlines)


def outline(document: Document, schema: Schema) -> str:
    return _outlines_of(document).of(schema, OUTLINE_CHARACTERS, OUTLINE_DEPTH)
