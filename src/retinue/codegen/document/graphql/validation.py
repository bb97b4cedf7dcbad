"""Validating queries as a server would."""

from collections.abc import Sequence, Set
from typing import Any

import graphql
from graphql import language as ast
from msgspec.structs import replace

from retinue.codegen.document import limits
from retinue.codegen.document.graphql.sdl import BUILT_IN, Field, Sdl, TypeDefinition

_RULES = (
    graphql.OverlappingFieldsCanBeMergedRule,
    graphql.UniqueArgumentNamesRule,
    graphql.UniqueInputFieldNamesRule,
    graphql.ValuesOfCorrectTypeRule,
    graphql.VariablesInAllowedPositionRule,
)
# Names and spreads are checked across all files beforehand.
_CHECKED_BEFORE = (
    graphql.KnownFragmentNamesRule,
    graphql.LoneAnonymousOperationRule,
    graphql.NoFragmentCyclesRule,
    graphql.NoUnusedFragmentsRule,
    graphql.UniqueFragmentNamesRule,
    graphql.UniqueOperationNamesRule,
)
_ONE_OF = (ast.ConstDirectiveNode(name=ast.NameNode(value="oneOf")),)
_NODES: dict[str, Any] = {
    "object": ast.ObjectTypeDefinitionNode,
    "interface": ast.InterfaceTypeDefinitionNode,
    "input": ast.InputObjectTypeDefinitionNode,
    "union": ast.UnionTypeDefinitionNode,
    "scalar": ast.ScalarTypeDefinitionNode,
}


class Validator:
    def __init__(self, sdl: Sdl, words: Set[str] | None = None) -> None:
        """Build the schema from the valid types only, so that a broken field elsewhere does not matter.

        Given the `words` of some queries, build only what those can reach, which is quicker.
        """
        roots = " ".join(f"{kind}: {name}" for kind, name in sdl.roots.items())
        directives = [one for one in sdl.directives.values() if _known(sdl, _argument_types(one))]
        types = sdl.types
        if words is not None:
            named = [
                *words,
                *sdl.roots.values(),
                *(name for one in directives for name in _argument_types(one)),
            ]
            types = _reachable(sdl, named, words)
        interfaces: dict[str, list[str]] = {}
        for one in types.values():
            for member in one.members if one.kind == "interface" else ():
                interfaces.setdefault(member, []).append(one.name)
        nodes = (
            *(graphql.parse(f"schema {{ {roots} }}").definitions if roots else ()),
            *(_node(one, interfaces.get(one.name, [])) for one in types.values()),
            *directives,
        )
        self._schema = graphql.build_ast_schema(ast.DocumentNode(definitions=nodes), assume_valid=True)

    def check(self, query: str) -> None:
        """Raise `ValueError` with the first problem in a query whose fields all exist."""
        if errors := graphql.validate(self._schema, graphql.parse(query), _RULES):
            raise ValueError(errors[0].message)

    def errors(self, definitions: Sequence[ast.DefinitionNode]) -> list[graphql.GraphQLError]:
        rules = [rule for rule in graphql.specified_rules if rule not in _CHECKED_BEFORE]
        document = ast.DocumentNode(definitions=tuple(definitions))
        return graphql.validate(self._schema, document, rules, limits.GRAPHQL_ERRORS)


def _node(definition: TypeDefinition, interfaces: list[str]) -> Any:
    name = ast.NameNode(value=definition.name)
    if definition.kind == "enum":
        return ast.EnumTypeDefinitionNode(name=name, values=tuple(definition.values.values()))
    parts: dict[str, object] = {}
    if definition.fields:
        parts["fields"] = tuple(one.node for one in definition.fields.values())
    if interfaces:
        parts["interfaces"] = _named(interfaces)
    if definition.kind == "union":
        parts["types"] = _named(definition.members)
    if definition.one_of:
        parts["directives"] = _ONE_OF
    return _NODES[definition.kind](name=name, **parts)


def _named(names: list[str]) -> tuple[ast.NamedTypeNode, ...]:
    return tuple(ast.NamedTypeNode(name=ast.NameNode(value=name)) for name in names)


def _reachable(sdl: Sdl, pending: list[str], words: Set[str]) -> dict[str, TypeDefinition]:
    """Return the named types and those that they lead to, with only the fields that are among `words`."""
    found: dict[str, TypeDefinition] = {}
    while pending:
        if (name := pending.pop()) in found or not (one := sdl.types.get(name)):
            continue
        fields = {key: field for key, field in one.fields.items() if key in words or one.kind == "input"}
        found[name] = replace(one, fields=fields)
        pending += (part.target for field in fields.values() for part in (field, *field.arguments.values()))
    members = (sdl.types[name] for one in found.values() for name in one.members)
    return {one.name: replace(one, fields={}) for one in members} | found


def _argument_types(directive: ast.DirectiveDefinitionNode) -> list[str]:
    return [Field("", one, {}).target for one in directive.arguments or ()]


def _known(sdl: Sdl, names: list[str]) -> bool:
    return all(name in BUILT_IN or name in sdl.types for name in names)
