"""Parsing the operations and fragments that a user wrote."""

import json
from collections.abc import Iterator, Mapping
from enum import Enum
from typing import Any, TypeAlias

import graphql
from graphql import language as ast
from msgspec import Struct

from retinue.codegen.document import limits
from retinue.codegen.document.graphql import EXTENSIONS
from retinue.codegen.document.graphql.sdl import Sdl
from retinue.codegen.document.graphql.templates import Template, templates_in
from retinue.codegen.document.issues import Issue
from retinue.codegen.document.load.text import UnreadableTextError, as_text, encoding_warnings, lookalike

DefinitionNode: TypeAlias = ast.OperationDefinitionNode | ast.FragmentDefinitionNode
_OPTIONAL_LISTS = ("arguments", "directives", "variable_definitions")


class Definition(Struct, frozen=True, eq=False):
    """An operation or a fragment."""

    node: DefinitionNode
    at: str
    name: str
    """The name, which is empty for an anonymous operation."""
    kind: str
    """One of query, mutation, subscription and fragment."""
    spreads: dict[str, ast.FragmentSpreadNode]
    """The first spread of each fragment that it names itself."""
    syntax: dict[str, Any]
    """Its syntax tree, as graphql-js has it."""


def read_definitions(files: Mapping[str, bytes], sdl: Sdl | None, issues: list[Issue]) -> list[Definition]:
    """Return the definitions in the files. A file or template that cannot be parsed is reported."""
    nodes: list[ast.DefinitionNode] = []
    for name, content in sorted(files.items()):
        if sdl and sdl.executable.get(content) == []:  # One of the schema's files, which may be large.
            continue
        if len(content) > limits.GRAPHQL_BYTES:
            issues.append(Issue("error", name, f"A document may have {limits.GRAPHQL_BYTES:,} bytes."))
            continue
        try:
            text = as_text(content)
        except UnreadableTextError as error:
            issues.append(Issue("error", name, str(error)))
            continue
        issues += encoding_warnings(content, name)
        for template in [Template(text)] if name.lower().endswith(EXTENSIONS) else templates_in(name, text):
            nodes += _parse(name, template, issues)
    return [_definition(node) for node in nodes if isinstance(node, DefinitionNode)]


def location_of(node: ast.Node) -> str:
    """Return a node's place as `file:line:column`."""
    assert node.loc
    return _location(node.loc.source, node.loc.start_token.line, node.loc.start_token.column)


def text_of(node: DefinitionNode) -> str:
    """Return a definition on one line, without comments and without its description."""
    assert node.loc
    body, words = node.loc.source.body, []
    token = (node.description.loc.end_token.next if node.description and node.description.loc else None) or (
        node.loc.start_token
    )
    while True:
        assert token.next
        if token.kind in (ast.TokenKind.STRING, ast.TokenKind.BLOCK_STRING):
            words.append(json.dumps(token.value, ensure_ascii=False))
        elif token.kind is not ast.TokenKind.COMMENT:
            words.append(body[token.start : token.end])
        if token is node.loc.end_token:
            return "".join(words).lstrip(", ")
        gap = body[token.end : token.next.start]
        if (gap or token.kind is ast.TokenKind.COMMENT) and words[-1:] not in ([" "], [", "]):
            words.append(", " if "," in gap else " ")
        token = token.next


def _location(source: graphql.Source, line: int, column: int) -> str:
    start = source.location_offset
    return f"{source.name}:{start.line + line - 1}:{column + (start.column - 1 if line == 1 else 0)}"


def _parse(name: str, template: Template, issues: list[Issue]) -> list[ast.DefinitionNode]:
    text = template.text
    source = graphql.Source(text, name, graphql.SourceLocation(template.line, template.column))

    def report(offset: int, problem: str) -> None:
        at = _location(source, text.count("\n", 0, offset) + 1, offset - text.rfind("\n", 0, offset))
        issues.append(Issue("error", at, problem))

    if not template.is_readable:
        report(0, "The code around this template cannot be parsed, so it is left out.")
    if all(line.strip()[:1] in "#" for line in text.split("\n")):
        return []
    advice = "Its text is known only at run time. Use a variable or a fragment."
    try:
        nodes = graphql.parse(source, allow_empty_selection_sets=False).definitions
    except graphql.GraphQLSyntaxError as error:
        offset = min(error.positions or [0])
        if hole := next((one for one in template.holes if one < offset and not text[one:offset].strip()), 0):
            report(hole, f"A `${{...}}` can only stand between definitions. {advice}")
        else:
            report(offset, lookalike(text[offset : offset + 1]) or error.description)
        return []
    whole = []
    for node in nodes:
        assert node.loc
        if hole := next((one for one in template.holes if node.loc.start < one < node.loc.end), 0):
            report(hole, f"A `${{...}}` can only stand between definitions. {advice}")
        else:
            whole.append(node)
    return whole


def _definition(node: DefinitionNode) -> Definition:
    kind = node.operation.value if isinstance(node, ast.OperationDefinitionNode) else "fragment"
    spreads: dict[str, ast.FragmentSpreadNode] = {}
    for spread in _spreads(node.selection_set):
        spreads.setdefault(spread.name.value, spread)
    name = node.name.value if node.name else ""
    return Definition(node, location_of(node.name or node), name, kind, spreads, _syntax(node))


def _spreads(selections: ast.SelectionSetNode | None) -> Iterator[ast.FragmentSpreadNode]:
    for node in selections.selections if selections else ():
        if isinstance(node, ast.FragmentSpreadNode):
            yield node
        else:
            yield from _spreads(getattr(node, "selection_set", None))


def _syntax(value: Any) -> Any:
    if isinstance(value, tuple | list):
        return list(map(_syntax, value))
    if not isinstance(value, ast.Node):
        return value.value if isinstance(value, Enum) else value
    tree = {"kind": type(value).__name__.removeprefix("Const").removesuffix("Node")}
    for key in value.keys:
        part = getattr(value, key)
        if part is not None and key not in ("loc", "description") and (part or key not in _OPTIONAL_LISTS):
            first, _, second = key.partition("_")
            tree[first + second.title()] = _syntax(part)
    return tree
