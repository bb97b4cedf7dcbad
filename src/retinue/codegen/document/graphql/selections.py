"""Checking a selection that the user wrote against the schema, and finding its exact type."""

from collections.abc import Iterable, Iterator

import graphql
from graphql import language as ast

from retinue.codegen.document.graphql.sdl import Field, TypeDefinition
from retinue.codegen.document.graphql.types import TAG, Types, one_of
from retinue.codegen.document.model.schemas import Enum, Object, Schema, String
from retinue.core.errors import suggest


class _PlainStrings(graphql.Visitor):
    """Turns block strings into plain ones, which keep their line ends when the query is put on one line."""

    def enter_string_value(self, node: ast.StringValueNode, *_: object) -> ast.StringValueNode | None:
        return ast.StringValueNode(value=node.value) if node.block else None


class FieldSelector:
    """A parsed selection. Creating one raises `ValueError` if the selection is invalid."""

    def __init__(self, types: Types, on: TypeDefinition, text: str) -> None:
        self._types, self._sdl = types, types.sdl
        self.variables: dict[str, Field] = {}
        """The variables that the selection uses, each with the argument that it is passed to."""
        try:
            first, *others = graphql.parse(text if text.lstrip()[:1] == "{" else f"{{{text}\n}}").definitions
        except graphql.GraphQLSyntaxError as error:
            raise ValueError(error.description) from None
        if others or not isinstance(first, ast.OperationDefinitionNode):
            raise ValueError("Give one set of fields, such as `{ id name }`.")
        printed = graphql.print_ast(graphql.visit(first.selection_set, _PlainStrings()))
        self.text = " ".join(line.strip() for line in printed.split("\n"))
        self.schema = self._of(on, first.selection_set.selections)

    def _of(self, on: TypeDefinition, selections: Iterable[ast.SelectionNode]) -> Schema:
        """Return the type of a selection. Object types that select the same fields share a union member."""
        groups: dict[tuple[int, ...], tuple[list[tuple[TypeDefinition, ast.FieldNode]], list[str]]] = {}
        for name in on.members or [on.name]:
            fields = list(self._fields(on, self._sdl.types[name], selections))
            groups.setdefault(tuple(id(node) for _, node in fields), (fields, []))[1].append(name)
        members = [self._record(on, fields, names) for fields, names in groups.values()]
        if len(members) > 1 and not all(TAG in member.properties for member in members):
            raise ValueError(f"Select `{TAG}` on `{on.name}`, to tell its objects apart.")
        return one_of(on.at, list(members))

    def _fields(
        self, on: TypeDefinition, actual: TypeDefinition, selections: Iterable[ast.SelectionNode]
    ) -> Iterator[tuple[TypeDefinition, ast.FieldNode]]:
        for node in selections:
            if not isinstance(node, ast.FieldNode | ast.InlineFragmentNode) or node.directives:
                raise ValueError("Named fragments and directives are not supported. Write the fields out.")
            if isinstance(node, ast.FieldNode):
                yield on, node
                continue
            name = node.type_condition.name.value if node.type_condition else on.name
            inner = self._sdl.types.get(name)
            if not inner or set(inner.members or [name]).isdisjoint(on.members or [on.name]):
                raise ValueError(
                    f"A `{on.name}` is never a `{name}`. {suggest(name, on.members or [on.name]):.200}"
                )
            if actual.name in (name, *inner.members):
                yield from self._fields(inner, actual, node.selection_set.selections)

    def _record(
        self, on: TypeDefinition, fields: list[tuple[TypeDefinition, ast.FieldNode]], names: list[str]
    ) -> Object:
        by_key: dict[str, list[tuple[TypeDefinition, ast.FieldNode]]] = {}
        for owner, node in fields:
            by_key.setdefault((node.alias or node.name).value, []).append((owner, node))
        properties: dict[str, Schema] = {}
        for key, uses in by_key.items():
            owner, node = uses[-1]
            if node.name.value == TAG:
                is_known = on.kind == "object" or on.members
                properties[key] = Enum(on.at, False, None, tuple(names)) if is_known else String(on.at)
            else:
                inner = [
                    part for _, use in uses if use.selection_set for part in use.selection_set.selections
                ]
                properties[key] = self._property(owner, node, inner)
        return Object(on.at, False, None, properties, frozenset(properties))

    def _property(self, owner: TypeDefinition, node: ast.FieldNode, inner: list[ast.SelectionNode]) -> Schema:
        name = node.name.value
        if not (field := owner.fields.get(name)):
            raise ValueError(
                f"`{owner.name}` has no field `{name}`. {suggest(name, [TAG, *owner.fields]):.200}"
            )
        self._check_arguments(f"{owner.name}.{name}", field, node)
        if self._sdl.is_leaf(field.target) == bool(inner):
            raise ValueError(f"`{owner.name}.{name}` {'has no' if inner else 'needs its'} fields to select.")
        return self._types.of(field, self._of(self._sdl.types[field.target], inner) if inner else None)

    def _check_arguments(self, label: str, field: Field, node: ast.FieldNode) -> None:
        given = {one.name.value: one.value for one in node.arguments or ()}
        for name, value in given.items():
            if name not in field.arguments:
                raise ValueError(f"`{label}` has no argument `{name}`. {suggest(name, field.arguments):.200}")
            if isinstance(value, ast.VariableNode):
                self.variables.setdefault(value.name.value, field.arguments[name])
            elif _has_variable(value):
                raise ValueError(f"A variable must stand for all of the argument `{name}` of `{label}`.")
        for name, argument in field.arguments.items():
            if argument.must_be_given and name not in given:
                raise ValueError(f"`{label}` needs the argument `{name}`.")


def _has_variable(value: ast.ValueNode) -> bool:
    if isinstance(value, ast.ObjectValueNode):
        return any(_has_variable(field.value) for field in value.fields or ())
    if isinstance(value, ast.ListValueNode):
        return any(map(_has_variable, value.values or ()))
    return isinstance(value, ast.VariableNode)
