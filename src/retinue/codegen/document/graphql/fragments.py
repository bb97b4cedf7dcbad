"""The default selection. Each of its fragments is also a model, so that a result's type is exact.

`PetFields` selects a type's scalars. `PetDetails` adds the scalars of the objects that it holds.
"""

from graphql import print_ast
from msgspec import Struct
from msgspec.structs import replace

from retinue.codegen.document import limits
from retinue.codegen.document.graphql.sdl import Field, TypeDefinition
from retinue.codegen.document.graphql.types import TAG, Types, one_of, tag_of
from retinue.codegen.document.model.names import pascal
from retinue.codegen.document.model.schemas import Notes, Object, Ref, Schema
from retinue.codegen.document.read.arrangement import ModelEntry


class Fragment(Struct, frozen=True):
    name: str
    texts: dict[str, str]
    """The text of this fragment and of all that it spreads, by name."""
    schema: Ref


class Fragments:
    """Builds the default fragments of a schema's types, each once."""

    def __init__(self, types: Types) -> None:
        self._types, self._sdl = types, types.sdl
        self._cache: dict[str, Fragment] = {}

    def details(self, definition: TypeDefinition) -> Fragment:
        """Return the fragment that selects a type's scalars and those of the objects that it holds."""
        if known := self._cache.get(f"{definition.name}Details"):
            return known
        own = self._fields(definition)
        nested = {} if _is_choice(definition) else self._nested(definition)
        if not nested:
            return own
        lines = [f"...{own.name}", *(f"{name} {{ ...{part.name} }}" for name, part in nested.items())]
        properties = {
            name: self._types.of(definition.fields[name], part.schema) for name, part in nested.items()
        }
        schema = Object(definition.at, False, None, properties, frozenset(nested), base=own.schema)
        return self._add(definition, "Details", lines, schema, [own, *nested.values()])

    def _nested(self, definition: TypeDefinition) -> dict[str, Fragment]:
        """Return a fragment for each object field to follow. One with arguments usually needs paging."""
        nested: dict[str, Fragment] = {}
        for name, field in definition.fields.items():
            if field.arguments or field.deprecated or self._sdl.is_leaf(field.target):
                continue
            target = self._sdl.types[field.target]
            if name == "edges" and "node" in target.fields and "edges" not in target.fields:
                if "nodes" not in definition.fields:
                    nested[name] = self.details(target)
            elif len(target.members) <= limits.SELECTED_MEMBERS or target.kind == "interface":
                nested[name] = self._fields(target)
            if len(nested) == limits.SELECTED_OBJECTS:
                break
        return nested

    def _fields(self, definition: TypeDefinition) -> Fragment:
        if known := self._cache.get(f"{definition.name}Fields"):
            return known
        if _is_choice(definition):
            return self._choice(definition)
        leaves = self._leaves(definition)
        return self._add(definition, "Fields", [TAG, *leaves], self._record(definition, leaves), [])

    def _choice(self, definition: TypeDefinition) -> Fragment:
        """Return the fragment of a union or an interface, which selects each member's scalars.

        GraphQL refuses one field name with two types, even in different members, so such fields get aliases.
        """
        lines = [TAG]
        options: list[Schema] = []
        parts: list[Fragment] = []
        shapes: dict[str, str] = {}
        for member in map(self._sdl.types.__getitem__, definition.members):
            leaves = self._leaves(member)
            aliased = {}
            for name, field in leaves.items():
                alias, shape = name, print_ast(field.node.type)
                while shapes.setdefault(alias, shape) != shape or (alias != name and alias in leaves):
                    alias = member.name[0].lower() + member.name[1:] + pascal(alias)
                aliased[alias] = field
            if aliased.keys() == leaves.keys():
                parts.append(self._fields(member))
                lines.append(f"...{parts[-1].name}")
                options.append(parts[-1].schema)
            else:
                words = (
                    name if alias == name else f"{alias}: {name}"
                    for alias, name in zip(aliased, leaves, strict=True)
                )
                lines.append(f"... on {member.name} {{ {' '.join(words)} }}")
                options.append(self._record(member, aliased))
        return self._add(definition, "Fields", lines, one_of(definition.at, options), parts)

    def _leaves(self, definition: TypeDefinition) -> dict[str, Field]:
        return {
            name: field
            for name, field in definition.fields.items()
            if self._sdl.is_leaf(field.target)
            and not (field.deprecated or any(one.must_be_given for one in field.arguments.values()))
        }

    def _record(self, definition: TypeDefinition, leaves: dict[str, Field]) -> Object:
        properties = {TAG: tag_of(definition)} | {
            name: self._types.of(field) for name, field in leaves.items()
        }
        return Object(definition.at, False, None, properties, frozenset(properties))

    def _add(
        self, on: TypeDefinition, suffix: str, lines: list[str], schema: Schema, parts: list[Fragment]
    ) -> Fragment:
        name, key = on.name + suffix, f"{on.name} {suffix}"
        notes = Notes(f"What is selected of `{on.name}` by default.")
        spelling = f"{self._types.entries[on.name].candidates[0]} {suffix}"
        self._types.add(
            key,
            ModelEntry(on.at, on.name, [spelling, f"{spelling} Fragment"], 1),
            replace(schema, notes=notes),
        )
        texts = {name: f"fragment {name} on {on.name} {{ {' '.join(lines)} }}"}
        for part in parts:
            texts |= part.texts
        self._cache[name] = Fragment(name, texts, Ref(on.at, False, None, key))
        return self._cache[name]


def _is_choice(definition: TypeDefinition) -> bool:
    """Return whether a type is selected member by member. A large interface yields its own fields."""
    return definition.kind == "union" or 0 < len(definition.members) <= limits.SELECTED_MEMBERS
