"""Validating a query whose fields all exist, as a server would: its values, and conflicts of types."""

from typing import Any

import graphql
from graphql import language as ast

from retinue.codegen.document.graphql.sdl import Sdl, TypeDefinition

_RULES = (
    graphql.OverlappingFieldsCanBeMergedRule,
    graphql.UniqueArgumentNamesRule,
    graphql.UniqueInputFieldNamesRule,
    graphql.ValuesOfCorrectTypeRule,
    graphql.VariablesInAllowedPositionRule,
)
_NODES: dict[str, Any] = {
    "object": ast.ObjectTypeDefinitionNode,
    "interface": ast.InterfaceTypeDefinitionNode,
    "input": ast.InputObjectTypeDefinitionNode,
    "union": ast.UnionTypeDefinitionNode,
    "scalar": ast.ScalarTypeDefinitionNode,
}


class Validator:
    def __init__(self, sdl: Sdl) -> None:
        """Build the schema from the valid types only, so that a broken field elsewhere does not matter."""
        roots = " ".join(f"{kind}: {name}" for kind, name in sdl.roots.items())
        nodes = (*graphql.parse(f"schema {{ {roots} }}").definitions, *map(_node, sdl.types.values()))
        self._schema = graphql.build_ast_schema(ast.DocumentNode(definitions=nodes), assume_valid=True)

    def check(self, query: str) -> None:
        """Raise `ValueError` with the first problem in the query."""
        if errors := graphql.validate(self._schema, graphql.parse(query), _RULES):
            raise ValueError(errors[0].message)


def _node(definition: TypeDefinition) -> Any:
    name = ast.NameNode(value=definition.name)
    if definition.kind == "enum":
        return ast.EnumTypeDefinitionNode(name=name, values=tuple(definition.values.values()))
    fields = {"fields": tuple(one.node for one in definition.fields.values())} if definition.fields else {}
    return _NODES[definition.kind](name=name, **fields)
