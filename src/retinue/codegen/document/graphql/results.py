"""The types of what valid operations and fragments select.

Each selection set is a model, built once. A result refers to or extends the fragments that it spreads.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple, TypeAlias

from graphql import language as ast
from msgspec.structs import replace

from retinue.codegen.document import limits
from retinue.codegen.document.graphql.definitions import Definition
from retinue.codegen.document.graphql.sdl import Field, TypeDefinition
from retinue.codegen.document.graphql.types import TAG, Types, one_of, tag_of
from retinue.codegen.document.issues import DocumentError
from retinue.codegen.document.model.names import pascal
from retinue.codegen.document.model.schemas import Anything, Nothing, Object, Ref, Schema
from retinue.codegen.document.read.arrangement import ModelEntry

_Conditions: TypeAlias = frozenset[tuple[str, object]]
"""The `@include`, `@skip` and `@defer` that a selection depends on, each with its variable."""
_ALWAYS: _Conditions = frozenset()


class _Part(NamedTuple):
    """A selection set, by its node's id, with the conditions under which it applies."""

    node: int
    conditions: _Conditions


class _Property(NamedTuple):
    """A key of a result. Equal ones have the same type."""

    name: str
    type: str
    """The field's type as written, or for `__typename` the object's."""
    is_required: bool
    parts: tuple[_Part, ...]


class _Collected(NamedTuple):
    """What a selection yields for one object type."""

    properties: dict[str, _Property]
    fields: dict[str, Field]
    spreads: list[str]


class ResultTypes:
    """Builds the models of results. A fragment must be added before the definitions that spread it."""

    def __init__(self, types: Types, fragments: Mapping[str, Definition]) -> None:
        self._types, self._sdl, self._fragments = types, types.sdl, fragments
        self._nodes: dict[int, ast.SelectionSetNode] = {}
        self._of_fragments: dict[tuple[str, tuple[_Part, ...]], Ref] = {}
        self._own = self._of_fragments
        self._models: dict[str, Ref] = {}
        self._bases: dict[str, dict[str, _Property]] = {}
        """The properties of the fragments whose type is one object."""
        self._members: dict[str, set[str]] = {}
        self._entry = ModelEntry("", "", [], 1)
        self._steps = 0

    def add(self, definition: Definition, entry: ModelEntry) -> str:
        """Add a definition's models, and return the key of the outermost one."""
        node, is_fragment = definition.node, definition.kind == "fragment"
        # Operations share no models, so that their files need not import each other.
        self._own = self._of_fragments if is_fragment else {}
        self._entry, self._steps = entry, 0
        if isinstance(node, ast.FragmentDefinitionNode):
            on = self._sdl.types.get(node.type_condition.name.value)
        else:
            on = self._sdl.types[self._sdl.roots[definition.kind]]
        key, parts = f"{definition.kind} {definition.name}", (self._part(node.selection_set, _ALWAYS),)
        schema = self._schema(on, parts, key, entry.candidates[0]) if on else Anything(definition.at)
        self._types.add(key, entry, schema)
        if is_fragment and on:
            self._models[definition.name] = Ref(definition.at, False, None, key)
            if isinstance(schema, Object) and (schema.properties or schema.base):
                self._bases[definition.name] = self._collect(self._objects(on)[0], on, parts).properties
        return key

    def _part(self, node: ast.SelectionSetNode, conditions: _Conditions) -> _Part:
        self._nodes[id(node)] = node
        return _Part(id(node), conditions)

    def _objects(self, on: TypeDefinition) -> list[TypeDefinition]:
        return [self._sdl.types[name] for name in on.members] or [on]

    def _nested(self, on: TypeDefinition, parts: tuple[_Part, ...], key: str, name: str) -> Ref:
        if known := self._of_fragments.get((on.name, parts)) or self._own.get((on.name, parts)):
            return known
        found = self._own[on.name, parts] = self._model(key, name, self._schema(on, parts, key, name))
        return found

    def _model(self, key: str, name: str, schema: Schema) -> Ref:
        if isinstance(schema, Ref):
            return schema
        # Precedence 3 leaves the plain names to operations and fragments.
        entry = replace(self._entry, candidates=[name, f"{name} Selection"], precedence=3)
        return Ref(schema.at, False, None, self._types.add(key, entry, schema))

    def _schema(self, on: TypeDefinition, parts: tuple[_Part, ...], key: str, name: str) -> Schema:
        if fragment := self._only_spread(on, parts):
            return fragment
        groups: dict[object, list[tuple[TypeDefinition, _Collected]]] = {}
        for actual in self._objects(on):
            found = self._collect(actual, on, parts)
            alike = frozenset(
                (k, one._replace(type="") if one.name == TAG else one) for k, one in found[0].items()
            )
            groups.setdefault(alike, []).append((actual, found))
        members: list[Schema] = []
        # A validator takes the first member that fits, so the fullest come first.
        for group in sorted(groups.values(), key=lambda group: -len(group[0][1].properties)):
            label = group[0][0].name if len(groups) > 1 else ""
            members += self._records(on, group, f"{key}:{label}", name + label * (len(group) == 1))
        tags = [
            {k for k, one in group[0][1].properties.items() if one.name == TAG and one.is_required}
            for group in groups.values()
        ]
        return one_of(on.at, members, min(set.intersection(*tags), default=None))

    def _only_spread(self, on: TypeDefinition, parts: tuple[_Part, ...]) -> Ref | None:
        """Return the model of a fragment on this very type, if nothing else is selected."""
        node, *others = (one for part in parts for one in self._nodes[part.node].selections)
        if others or parts[0].conditions or not isinstance(node, ast.FragmentSpreadNode) or _conditions(node):
            return None
        fragment = self._fragments[node.name.value].node
        assert isinstance(fragment, ast.FragmentDefinitionNode)
        return self._models[node.name.value] if fragment.type_condition.name.value == on.name else None

    def _records(
        self, on: TypeDefinition, group: list[tuple[TypeDefinition, _Collected]], key: str, name: str
    ) -> list[Schema]:
        """Return the types of objects that select the same fields: one each if `__typename` is among them."""
        first, found = group[0]
        tags = {k: one for k, one in found.properties.items() if one.name == TAG}
        if len(group) == 1 or not tags:
            return [self._record(first if len(group) == 1 else on, found, key, name)]
        rest = found._replace(properties={k: one for k, one in found.properties.items() if k not in tags})
        base = None
        if rest.properties:
            base = self._model(f"{key} common", f"{name}Common", self._record(on, rest, key, name))
        required = frozenset(k for k, one in tags.items() if one.is_required)
        return [
            Object(actual.at, False, None, dict.fromkeys(tags, tag_of(actual)), required, base=base)
            for actual, _ in group
        ]

    def _record(self, on: TypeDefinition, found: _Collected, key: str, name: str) -> Schema:
        if not found.properties:
            return Object(on.at, False, None, {}, additional=Nothing(on.at))
        fitting = (one for one in found.spreads if one in self._bases)
        fitting = (one for one in fitting if self._bases[one].items() <= found.properties.items())
        base = max(fitting, key=lambda one: len(self._bases[one]), default="")
        own = {k: one for k, one in found.properties.items() if k not in self._bases.get(base, ())}
        if not own:
            return self._models[base]
        properties: dict[str, Schema] = {}
        for k, one in own.items():
            if not (field := found.fields.get(k)):  # `__typename`, `__schema` or `__type`
                properties[k] = tag_of(on) if one.name == TAG else Anything(on.at)
            elif one.parts:
                target = self._sdl.types[field.target]
                inner = self._nested(target, one.parts, f"{key}.{k}", name + pascal(k))
                properties[k] = self._types.of(field, inner)
            else:
                properties[k] = self._types.of(field)
        required = frozenset(k for k, one in own.items() if one.is_required)
        return Object(on.at, False, None, properties, required, base=self._models.get(base))

    def _collect(self, actual: TypeDefinition, on: TypeDefinition, parts: tuple[_Part, ...]) -> _Collected:
        """Merge the fields that apply to an object type by their keys, as a server does."""
        uses: dict[str, list[tuple[TypeDefinition, ast.FieldNode, _Conditions]]] = {}
        spread: dict[tuple[str, _Conditions], None] = {}
        for part in parts:
            for use in self._fields(actual, on, self._nodes[part.node], part.conditions, spread):
                uses.setdefault((use[1].alias or use[1].name).value, []).append(use)
        found = _Collected({}, {}, [name for name, _ in spread])
        for key, alike in uses.items():
            owner, node, _ = alike[0]
            name, written = node.name.value, actual.name
            if field := actual.fields.get(name) or owner.fields.get(name):
                # An object may narrow the type of an interface's field.
                declared, written = owner.fields.get(name, field), _written(field.node.type)
                found.fields[key] = declared if _written(declared.node.type) == written else field
            # What all the uses depend on holds whenever the key is there.
            common = frozenset.intersection(*[conditions for _, _, conditions in alike])
            inner = (
                self._part(use.selection_set, each - common) for _, use, each in alike if use.selection_set
            )
            is_required = any(not conditions for _, _, conditions in alike)
            found.properties[key] = _Property(name, written, is_required, tuple(dict.fromkeys(inner)))
        return found

    def _fields(
        self,
        actual: TypeDefinition,
        on: TypeDefinition,
        selections: ast.SelectionSetNode,
        outer: _Conditions,
        spread: dict[tuple[str, _Conditions], None],
    ) -> Iterator[tuple[TypeDefinition, ast.FieldNode, _Conditions]]:
        self._steps += len(selections.selections)
        if self._steps > limits.SELECTION_STEPS:
            raise DocumentError(self._entry.at, f"`{self._entry.item}` has too many combinations of fields.")
        for node in selections.selections:
            conditions = outer | _conditions(node) if node.directives else outer
            if isinstance(node, ast.FieldNode):
                yield on, node, conditions
                continue
            name = node.name.value if isinstance(node, ast.FragmentSpreadNode) else ""
            fragment = self._fragments[name].node if name else node
            assert isinstance(fragment, ast.FragmentDefinitionNode | ast.InlineFragmentNode)
            inner = self._sdl.types[fragment.type_condition.name.value] if fragment.type_condition else on
            if not self._applies(inner, actual) or (name, conditions) in spread or (name, _ALWAYS) in spread:
                continue
            if name:
                spread[name, conditions] = None
            yield from self._fields(actual, inner, fragment.selection_set, conditions, spread)

    def _applies(self, condition: TypeDefinition, actual: TypeDefinition) -> bool:
        if condition.name not in self._members:
            self._members[condition.name] = {condition.name, *condition.members}
        return actual.name in self._members[condition.name]


def _conditions(node: ast.SelectionNode) -> _Conditions:
    found = []
    for directive in node.directives or ():
        if (name := directive.name.value) in ("include", "skip", "defer"):
            value = next((one.value for one in directive.arguments or ()), None)
            is_shared = name != "defer" and isinstance(value, ast.VariableNode)
            found.append((name, getattr(value, "name").value if is_shared else id(directive)))  # noqa: B009
    return frozenset(found)


def _written(node: ast.TypeNode) -> str:
    if isinstance(node, ast.NamedTypeNode):
        return node.name.value
    assert isinstance(node, ast.ListTypeNode | ast.NonNullTypeNode)
    return _written(node.type) + ("!" if isinstance(node, ast.NonNullTypeNode) else "[]")
