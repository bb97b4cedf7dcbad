"""The views that requests and responses have of models.

A request has no `readOnly` property, and a response no `writeOnly` one. In a multipart body a binary string
is a file. A model gets a separate view, such as `PetInput`, only if the view differs from it.
"""

from collections.abc import Iterable
from functools import cache
from typing import Any

from msgspec.structs import replace

from retinue.codegen.document.graph import dependants
from retinue.codegen.document.model.items import Content, Operation
from retinue.codegen.document.model.schemas import Array, Checked, File, Object, Ref, Schema, String, Union
from retinue.codegen.document.read.arrangement import ModelEntry
from retinue.codegen.document.read.parts import as_parts


class Views:
    """Derives views of models, and adds them to the three tables that it is given."""

    def __init__(
        self,
        entries: dict[str, ModelEntry],
        schemas: dict[str, Schema],
        references: dict[str, list[str]],
        targets: Iterable[str],
        marked: Iterable[str],
    ) -> None:
        """`targets` are the models that others refer to, so they must not change.

        `marked` are the models that hold `readOnly` or `writeOnly` themselves.
        """
        self.entries, self.schemas, self.references = entries, schemas, references
        self.targets = set(targets)
        reaching_marked = [key for key in dependants(references, marked) if key in schemas]
        self._requests = _Direction(self, "read_only", "Input", reaching_marked)
        self._responses = _Direction(self, "write_only", "Output", reaching_marked)
        self._uploading = cache(self._with_uploads)  # unions may share members

    def apply(self, operations: list[Operation]) -> list[Operation]:
        """Return the operations with their bodies and responses pointing at the right views."""
        viewed = [one if one.webhook else self._view(one) for one in operations]
        self._requests.finish()
        self._responses.finish()
        self._view_parts(viewed)
        if any(_is_multipart(content) for one in viewed for content in one.body):
            self._view_uploads(viewed)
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

    def derive(self, key: str, suffix: str) -> str:
        """Add an entry for a view of the model `key`, and return the view's key.

        The view counts as needing its source, so that the objects which they share are named after the
        source.
        """
        derived, entry = f"{suffix} {key}", self.entries[key]
        self.entries[derived] = replace(
            entry, candidates=[f"{one} {suffix}" for one in entry.candidates], precedence=3
        )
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

    def _view_parts(self, operations: list[Operation]) -> None:
        """Change the models of multipart sequences in place, since nothing else refers to them."""
        sequences = {
            content.model: content.framing.content_types
            for operation in operations
            for contents in (operation.body, *(response.contents for response in operation.responses))
            for content in contents
            if content.framing and content.framing.kind == "parts" and content.model
        }
        for key, content_types in sequences.items():
            self.schemas[key] = as_parts(self.schemas[key], content_types, self.resolve)

    def _view_uploads(self, operations: list[Operation]) -> None:
        """Give files to the components that only multipart bodies refer to, so that they need no copy."""
        forms, others = set[str | None](), set[str | None]()
        for operation in operations:
            others.update(one.model for response in operation.responses for one in response.contents)
            for content in operation.body:
                (forms if _is_multipart(content) else others).add(content.model)
        aliases = {
            key: schema.target
            for key in forms - others - self.targets
            if key and isinstance(schema := self.schemas[key], Ref)
        }
        others.update(
            target for key in self.schemas.keys() - aliases.keys() for target in self.references[key]
        )
        for target in sorted(set(aliases.values()) - others):
            if not self.entries[target].precedence:
                self.schemas[target] = self._uploading(self.schemas[target])

    def _with_files(self, operation: Operation) -> Operation:
        body = []
        for content in operation.body:
            key = content.model if _is_multipart(content) else None
            if key:
                schema = self._uploading(self.schemas[key])
                if schema is not self.schemas[key]:
                    if key in self.targets or sum(other.model == key for other in operation.body) > 1:
                        key = self.derive(key, "Multipart")
                    self.schemas[key] = schema
            body.append(replace(content, model=key) if key else content)
        return replace(operation, body=tuple(body))

    def _with_uploads(self, schema: Schema) -> Schema:
        found = self.resolve(schema)
        match found:
            case Object():
                flat = self.flattened(found)
                parts = {name: self._as_file(part) for name, part in flat.properties.items()}
                others = self._as_file(flat.additional) if flat.additional else None
                patterns = tuple((name, self._as_file(part)) for name, part in flat.patterns)
                if (parts, others, patterns) != (flat.properties, flat.additional, flat.patterns):
                    return replace(
                        flat, nullable=False, properties=parts, additional=others, patterns=patterns
                    )
            case Union():
                members = tuple(map(self._uploading, found.members))
                if members != found.members:
                    return replace(found, members=members, exclusive=False)
            case Checked():
                inner = self._uploading(found.schema)
                if inner is not found.schema:
                    return inner  # the conditions apply only to JSON
        return schema

    def _as_file(self, part: Schema, *, in_array: bool = False) -> Schema:
        found = self.resolve(part)
        match found:
            case String(format="binary"):
                return File(part.at, False, part.notes or found.notes)
            case Array() if not in_array:
                items = self._as_file(found.items, in_array=True)
                if items is not found.items:
                    return replace(found, at=part.at, items=items, unique=False, contains=())
            case Union():  # an optional file is often written as `anyOf` a file and null
                members = tuple(self._as_file(member, in_array=in_array) for member in found.members)
                if members != found.members:
                    return replace(found, at=part.at, members=members, exclusive=False, selection=None)
        return part


class _Direction:
    """The views for one direction, requests or responses, which hide the properties that have `flag`."""

    def __init__(self, views: Views, flag: str, suffix: str, reaching_marked: list[str]) -> None:
        self._views, self._flag, self._suffix = views, flag, suffix
        self._viewed: dict[str, str] = {}
        self._pending: list[str] = []
        self._current_references: list[str] = []
        self.affected: set[str] = set()
        hiding = [key for key in reaching_marked if self._view(views.schemas[key]) is not views.schemas[key]]
        self.affected = set(dependants(views.references, hiding))

    def contents(self, contents: tuple[Content, ...]) -> tuple[Content, ...]:
        return tuple(replace(one, model=self._key(one.model)) if one.model else one for one in contents)

    def finish(self) -> None:
        views = self._views
        while self._pending:
            source = self._pending.pop()
            key = self._viewed[source]
            self._current_references = views.references[key] = list(views.references[key])
            views.schemas[key] = self._view(views.schemas[source])

    def _key(self, key: str) -> str:
        if key in self.affected and key not in self._viewed:
            self._viewed[key] = self._views.derive(key, self._suffix) if key in self._views.targets else key
            self._pending.append(key)
        return self._viewed.get(key, key)

    def _is_hidden(self, part: Schema | None) -> bool:
        while part and not getattr(part.notes, self._flag, False):
            part = self._views.schemas[part.target] if isinstance(part, Ref) else None
        return part is not None

    def _view(self, schema: Any) -> Any:
        """Return the schema's view, which is the same object if nothing changes."""
        changes: dict[str, Any] = {}
        match schema:
            case Ref() if schema.target in self.affected:
                self._current_references.append(self._key(schema.target))
                return replace(schema, target=self._current_references[-1])
            case Object():
                return self._object(schema)
            case Array():
                changes = {"items": self._view(schema.items), "prefix": tuple(map(self._view, schema.prefix))}
            case Union():
                members = tuple(map(self._view, schema.members))
                if members != schema.members:
                    # The property that told the members apart may be hidden now.
                    changes = {"members": members, "exclusive": False, "tag": self._kept_tag(schema)}
            case Checked():
                inner = self._view(schema.schema)
                if inner is not schema.schema:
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
            schema = self._views.flattened(source)  # a subclass cannot hide or reveal an inherited property
        elif inherited and all(map(self._is_hidden, inherited.values())):
            schema = self._views.flattened(source)  # a base with no properties left is not a class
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
