"""Models as requests and responses see them.

A request has no `readOnly` property, and a response no `writeOnly` one. In a multipart body a binary string
is a file. A model gets a second one, such as `PetInput`, only where that makes a difference.
"""

from collections.abc import Iterable
from functools import cache
from typing import Any

from msgspec.structs import replace

from retinue.codegen.document.model.arrangement import ModelEntry
from retinue.codegen.document.model.document import Content, Operation
from retinue.codegen.document.model.graph import dependants
from retinue.codegen.document.model.schemas import Array, Checked, File, Object, Ref, Schema, String, Union


class Views:
    """Adds to the three tables that it is given."""

    def __init__(
        self,
        entries: dict[str, ModelEntry],
        schemas: dict[str, Schema],
        references: dict[str, list[str]],
        targets: Iterable[str],
        marked: Iterable[str],
    ) -> None:
        """`targets` are referred to, so they stay as they are. `marked` have either keyword in their text."""
        self.entries, self.schemas, self.references = entries, schemas, references
        self.targets = set(targets)
        suspects = [key for key in dependants(references, marked) if key in schemas]
        self._requests = _Direction(self, "read_only", "Input", suspects)
        self._responses = _Direction(self, "write_only", "Output", suspects)
        self._uploading = cache(self._with_uploads)  # unions may share members

    def apply(self, operations: list[Operation]) -> list[Operation]:
        viewed = [one if one.webhook else self._view(one) for one in operations]
        self._requests.finish()
        self._responses.finish()
        return [self._with_files(one) if any(map(_is_multipart, one.body)) else one for one in viewed]

    def resolve(self, schema: Schema) -> Schema:
        while isinstance(schema, Ref):
            schema = self.schemas[schema.target]
        return schema

    def flattened(self, schema: Object) -> Object:
        while schema.base and isinstance(base := self.resolve(schema.base), Object):
            properties, required = base.properties | schema.properties, base.required | schema.required
            hidden = base.hidden | schema.hidden
            schema = replace(schema, properties=properties, required=required, base=base.base, hidden=hidden)
        return schema

    def derive(self, key: str, word: str) -> str:
        """It counts as needing its source, so that the objects which they share are named after that."""
        derived, entry = f"{word} {key}", self.entries[key]
        self.entries[derived] = replace(entry, wishes=[f"{one} {word}" for one in entry.wishes], precedence=3)
        self.references[derived] = [key]
        return derived

    def _view(self, operation: Operation) -> Operation:
        if not self._requests.affected.isdisjoint(one.model for one in operation.body):
            operation = replace(operation, body=self._requests.contents(operation.body))
        if self._responses.affected:
            responses = (
                replace(r, contents=self._responses.contents(r.contents)) for r in operation.responses
            )
            operation = replace(operation, responses=tuple(responses))
        return operation

    def _with_files(self, operation: Operation) -> Operation:
        body = []
        for content in operation.body:
            key = content.model if _is_multipart(content) else None
            if key and (schema := self._uploading(self.schemas[key])) is not self.schemas[key]:
                if key in self.targets or sum(other.model == key for other in operation.body) > 1:
                    key = self.derive(key, "Multipart")
                self.schemas[key] = schema
            body.append(replace(content, model=key) if key else content)
        return replace(operation, body=tuple(body))

    def _with_uploads(self, schema: Schema) -> Schema:
        match found := self.resolve(schema):
            case Object():
                whole = self.flattened(found)
                parts = {name: self._as_file(part) for name, part in whole.properties.items()}
                if parts != whole.properties:
                    return replace(whole, nullable=False, properties=parts)
            case Union() if (members := tuple(map(self._uploading, found.members))) != found.members:
                return replace(found, members=members, exclusive=False)
            case Checked() if (inner := self._uploading(found.schema)) is not found.schema:
                return inner  # its conditions are about JSON
        return schema

    def _as_file(self, part: Schema, *, listed: bool = False) -> Schema:
        match found := self.resolve(part):
            case String(format="binary"):
                return File(part.at, False, part.notes or found.notes)
            case Array() if (
                not listed and (items := self._as_file(found.items, listed=True)) is not found.items
            ):
                return replace(found, at=part.at, items=items, unique=False, contains=())
            case Union():  # an optional file is often `anyOf` it and null
                members = tuple(self._as_file(member, listed=listed) for member in found.members)
                if members != found.members:
                    return replace(found, at=part.at, members=members, exclusive=False)
        return part


class _Direction:
    def __init__(self, views: Views, flag: str, word: str, suspects: list[str]) -> None:
        self._views, self._flag, self._word = views, flag, word
        self._viewed: dict[str, str] = {}
        self._pending: list[str] = []
        self._needs: list[str] = []
        self.affected: set[str] = set()
        hiding = [key for key in suspects if self._view(views.schemas[key]) is not views.schemas[key]]
        self.affected = set(dependants(views.references, hiding))

    def contents(self, contents: tuple[Content, ...]) -> tuple[Content, ...]:
        return tuple(replace(one, model=self._key(one.model)) if one.model else one for one in contents)

    def finish(self) -> None:
        views = self._views
        while self._pending:
            key = self._viewed[source := self._pending.pop()]
            self._needs = views.references[key] = list(views.references[key])
            views.schemas[key] = self._view(views.schemas[source])

    def _key(self, key: str) -> str:
        if key in self.affected and key not in self._viewed:
            self._viewed[key] = self._views.derive(key, self._word) if key in self._views.targets else key
            self._pending.append(key)
        return self._viewed.get(key, key)

    def _is_hidden(self, part: Schema | None) -> bool:
        while part and not getattr(part.notes, self._flag, False):
            part = self._views.schemas[part.target] if isinstance(part, Ref) else None
        return part is not None

    def _view(self, schema: Any) -> Any:
        """The very same object where nothing changes."""
        changes: dict[str, Any] = {}
        match schema:
            case Ref() if schema.target in self.affected:
                self._needs.append(self._key(schema.target))
                return replace(schema, target=self._needs[-1])
            case Object():
                return self._object(schema)
            case Array():
                changes = {"items": self._view(schema.items), "prefix": tuple(map(self._view, schema.prefix))}
            case Union() if (members := tuple(map(self._view, schema.members))) != schema.members:
                # What told the members apart may be gone.
                changes = {"members": members, "exclusive": False, "tag": self._kept_tag(schema)}
            case Checked() if (inner := self._view(schema.schema)) is not schema.schema:
                return replace(inner, nullable=schema.nullable or inner.nullable, notes=schema.notes)
        is_same = all(getattr(schema, name) == value for name, value in changes.items())
        return schema if is_same else replace(schema, **changes)

    def _object(self, source: Object) -> Object:
        schema = source
        inherited = self._views.flattened(replace(source, properties={})).properties if source.base else {}
        if any(
            self._is_hidden(part) != self._is_hidden(inherited.get(name, part))
            for name, part in source.properties.items()
        ):
            schema = self._views.flattened(source)  # it cannot take a property back from its base
        elif inherited and all(map(self._is_hidden, inherited.values())):
            schema = self._views.flattened(source)  # a base with nothing left is no class to extend
        parts = {
            name: self._view(part) for name, part in schema.properties.items() if not self._is_hidden(part)
        }
        base, additional = self._view(schema.base), self._view(schema.additional)
        if (parts, base, additional) == (source.properties, source.base, source.additional):
            return source
        hidden = frozenset(schema.properties.keys() - parts.keys())
        schema = replace(schema, required=schema.required - hidden, hidden=hidden)
        return replace(schema, properties=parts, base=base, additional=additional)

    def _kept_tag(self, union: Union) -> str | None:
        members = map(self._views.resolve, union.members)
        tables = (self._views.flattened(one).properties for one in members if isinstance(one, Object))
        return None if any(self._is_hidden(table.get(union.tag or "")) for table in tables) else union.tag


def _is_multipart(content: Content) -> bool:
    return content.media_type.lower().startswith("multipart/form-data")
