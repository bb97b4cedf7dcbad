"""Parsing a schema's files into one table of types, with extensions merged in and broken parts left out."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal, TypeAlias

import graphql
from graphql import language as ast
from msgspec import Struct

from retinue.codegen.document import limits
from retinue.codegen.document.graphql import is_introspection
from retinue.codegen.document.graphql.scanning import scan
from retinue.codegen.document.issues import DocumentError, Issue, Level
from retinue.codegen.document.load.decoding import decode
from retinue.codegen.document.load.text import (
    UnreadableTextError,
    as_text,
    encoding_warnings,
    lookalike,
    refuse_wrapping,
)
from retinue.codegen.document.sources import Sources
from retinue.core.errors import suggest

Kind: TypeAlias = Literal["scalar", "enum", "input", "object", "interface", "union"]
FieldNode: TypeAlias = ast.FieldDefinitionNode | ast.InputValueDefinitionNode

BUILT_IN = ("String", "ID", "Int", "Float", "Boolean")
_KINDS: dict[str, Kind] = {"scalar": "scalar", "enum": "enum", "input_object": "input"}
_KINDS |= {"object": "object", "interface": "interface", "union": "union"}
_ROOTS = {"query": "Query", "mutation": "Mutation", "subscription": "Subscription"}


class Field(Struct, frozen=True):
    """A field of a type, or an argument of a field."""

    at: str
    node: FieldNode
    arguments: dict[str, "Field"]

    @property
    def target(self) -> str:
        """The name of the field's type, without the list and non-null wrappers."""
        inner: Any = self.node.type
        while not isinstance(inner, ast.NamedTypeNode):
            inner = inner.type
        return inner.name.value

    @property
    def must_be_given(self) -> bool:
        return isinstance(self.node.type, ast.NonNullTypeNode) and not getattr(
            self.node, "default_value", None
        )

    @property
    def deprecated(self) -> bool:
        return has_directive(self.node, "deprecated")


class TypeDefinition(Struct, kw_only=True):
    at: str
    name: str
    kind: Kind
    description: str = ""
    fields: dict[str, Field] = {}
    values: dict[str, ast.EnumValueDefinitionNode] = {}
    """The values of an enum."""
    members: list[str] = []
    """The object types that belong to a union or implement an interface."""
    one_of: bool = False


class Sdl:
    """The types of a GraphQL schema. Creating one raises `DocumentError` if a file cannot be parsed."""

    def __init__(self, sources: Sources, scalars: Iterable[str], *, with_lines: bool) -> None:
        """The names in `scalars` count as declared if they are used, since some servers build them in.

        `with_lines` has the issues give their lines, which takes a slower parser.
        """
        self.issues: list[Issue] = []
        self.types: dict[str, TypeDefinition] = {}
        self.roots: dict[str, str] = {}
        """The root type of each kind of operation."""
        self.pruned_fields: list[tuple[str, str]] = []
        """The fields that were left out as broken, as (type, field) pairs."""
        self.directives: dict[str, ast.DirectiveDefinitionNode] = {}
        self.executable: dict[bytes, list[ast.ExecutableDefinitionNode]] = {}
        """The operations and fragments in each of the files, by the file's content."""
        self._scalars = set(scalars)
        self._memberships: list[tuple[str, ast.NamedTypeNode]] = []
        self._interfaces: list[tuple[str, ast.NamedTypeNode]] = []
        self._stated_roots: dict[str, tuple[str, ast.NamedTypeNode]] = {}
        self._has_schema = False
        has_several = len(sources.files) > 1
        files = [
            (f"{name}#" if has_several else "", content) for name, content in sorted(sources.files.items())
        ]
        nodes: list[tuple[str, ast.DefinitionNode]] = []
        for file, content in files:
            found = _parse(file, content, self.issues, with_lines)
            nodes += ((file, node) for node in found)
            written = self.executable[content] = [
                x for x in found if isinstance(x, ast.ExecutableDefinitionNode)
            ]
            if written and content not in (sources.documents or {}).values():
                problem = "The operations and fragments here are not generated. Name the file in `documents`."
                self._report("warning", file, written[0], problem)
        for file, node in sorted(nodes, key=lambda pair: pair[1].kind.endswith("extension")):
            self._add(file, node)
        if not self.types:
            raise DocumentError("", "This defines no GraphQL type. Give the schema, not the queries to it.")
        self._link()

    def is_leaf(self, name: str) -> bool:
        return name in BUILT_IN or self.types[name].kind in ("scalar", "enum")

    def _add(self, file: str, node: ast.DefinitionNode) -> None:
        if isinstance(node, ast.SchemaDefinitionNode | ast.SchemaExtensionNode):
            self._has_schema |= isinstance(node, ast.SchemaDefinitionNode)
            self._stated_roots |= {
                one.operation.value: (file, one.type) for one in node.operation_types or ()
            }
        if isinstance(node, ast.DirectiveDefinitionNode):
            self.directives.setdefault(node.name.value, node)
        if not isinstance(node, ast.TypeDefinitionNode | ast.TypeExtensionNode):
            return
        name, kind = node.name.value, _KINDS[node.kind.partition("_type_")[0]]
        if name in BUILT_IN or name.startswith("__"):
            return
        at = f"{file}/{name}"
        # A root is often only extended, and so is another subgraph's entity, which has a directive.
        is_root = name in (*_ROOTS.values(), *(root.name.value for _, root in self._stated_roots.values()))
        if isinstance(node, ast.TypeExtensionNode) and not (name in self.types or is_root or node.directives):
            self._report("warning", at, node, f"{self._missing(name)} This extension defines it.")
        known = self.types.setdefault(name, TypeDefinition(at=at, name=name, kind=kind))
        if known.kind != kind:
            self._report(
                "error", at, node, f"`{name}` is already defined as `{known.kind}`, so this is left out."
            )
            return
        known.description = known.description or description_of(node)
        known.one_of |= has_directive(node, "oneOf")
        known.values |= {one.name.value: one for one in getattr(node, "values", None) or ()}
        self._memberships += [(name, member) for member in getattr(node, "types", None) or ()]
        self._interfaces += [(name, interface) for interface in getattr(node, "interfaces", None) or ()]
        for part in getattr(node, "fields", None) or ():
            field = _field(at, part)
            if known.fields.setdefault(part.name.value, field) is not field:
                self._report("warning", field.at, part, "This field is defined twice, and the first is used.")

    def _link(self) -> None:
        """Check the types that fields, interfaces, unions and roots name, and drop what is broken."""
        for definition in list(self.types.values()):
            for name, field in list(definition.fields.items()):
                is_input = definition.kind == "input"
                uses = [(field, is_input), *((argument, True) for argument in field.arguments.values())]
                if not all([self._check_type(*use) for use in uses]):  # noqa: C419 - each reports its own
                    self.pruned_fields.append((definition.name, name))
                    del definition.fields[name]
        for name, node in self._interfaces:
            implementer, interface = self.types[name], self.types.get(node.name.value)
            if not interface or interface.kind != "interface":
                self._report("error", implementer.at, node, self._missing(node.name.value, "interface"))
            elif implementer.kind == "object" and name not in interface.members:
                interface.members.append(name)
        for name, node in self._memberships:
            union, member = self.types[name], self.types.get(node.name.value)
            if not member or member.kind != "object":
                self._report("error", union.at, node, self._missing(node.name.value, "object"))
            elif member.name not in union.members:
                union.members.append(member.name)
        if not self._has_schema:  # `extend schema` adds to these
            self.roots = {kind: name for kind, name in _ROOTS.items() if name in self.types}
        for kind, (file, node) in self._stated_roots.items():
            root = self.types.get(node.name.value)
            if root and root.kind == "object":
                self.roots[kind] = root.name
            else:
                self._report("error", file, node, self._missing(node.name.value, "object"))

    def _missing(self, name: str, kind: Kind | None = None) -> str:
        hint = ""
        if len(self.issues) < limits.SUGGESTIONS:
            names = [one.name for one in self.types.values() if kind in (None, one.kind)]
            hint = suggest(name, names if kind else [*names, *BUILT_IN])
        noun = f"{kind} type" if kind else "type"
        return f"There is no {noun} `{name}`. {hint if hint.endswith('?') else ''}".strip()

    def _check_type(self, field: Field, is_input: bool) -> bool:
        """Return whether the field's type exists and is allowed in its position. Report an error if not."""
        name = field.target
        if name in self._scalars and name not in BUILT_IN:
            self.types.setdefault(name, TypeDefinition(at=f"/{name}", name=name, kind="scalar"))
        if name not in self.types and name not in BUILT_IN:
            problem = self._missing(name)
        elif self.is_leaf(name) or (self.types[name].kind == "input") == is_input:
            return True
        else:
            problem = f"`{name}` is {'not an' if is_input else 'an'} input type."
        self._report("error", field.at, field.node, f"{problem} The field is left out.")
        return False

    def _report(self, level: Level, at: str, node: ast.Node, message: str) -> None:
        line = f"Line {node.loc.start_token.line}: " if node.loc else ""
        self.issues.append(Issue(level, at, line + message))


def description_of(node: ast.Node) -> str:
    """Return the node's description, followed by the reason why it is deprecated."""
    text: ast.StringValueNode | None = getattr(node, "description", None)
    if not getattr(node, "directives", None):
        return text.value.strip() if text else ""
    reasons = [
        f"Deprecated: {argument.value.value.strip()}"
        for directive in getattr(node, "directives", None) or ()
        for argument in directive.arguments or ()
        if directive.name.value == "deprecated" and isinstance(argument.value, ast.StringValueNode)
    ]
    return "\n\n".join([text.value.strip() if text else "", *reasons]).strip()


def has_directive(node: ast.Node, name: str) -> bool:
    directives = getattr(node, "directives", None)
    return directives is not None and any(one.name.value == name for one in directives)


def _field(owner: str, node: FieldNode) -> Field:
    at = f"{owner}/{node.name.value}"
    return Field(
        at, node, {one.name.value: _field(at, one) for one in getattr(node, "arguments", None) or ()}
    )


def _parse(file: str, content: bytes, issues: list[Issue], with_lines: bool) -> Sequence[ast.DefinitionNode]:
    if len(content) > limits.GRAPHQL_BYTES:
        raise DocumentError(file, f"A GraphQL file may have {limits.GRAPHQL_BYTES:,} bytes. Split it up.")
    try:
        text = _introspection_to_sdl(file, content) if is_introspection(content) else as_text(content)
        refuse_wrapping(text, file)
        issues += encoding_warnings(content, file)
        if not with_lines and (found := scan(text)) is not None:
            return found
        is_blank = all(line.strip()[:1] in "#" for line in text.splitlines())
        return () if is_blank else graphql.parse(text).definitions
    except UnreadableTextError as error:
        raise DocumentError(file, str(error)) from None
    except graphql.GraphQLSyntaxError as error:
        offset = min(error.positions or [0])
        problem = lookalike(text[offset : offset + 1]) or error.description
        raise DocumentError(file, str(UnreadableTextError.at(text, offset, problem))) from None


def _introspection_to_sdl(file: str, content: bytes) -> str:
    """Convert the result of an introspection query to SDL."""
    result = decode(content, file, [])
    assert isinstance(result, dict)
    try:
        return graphql.print_schema(
            graphql.build_client_schema(result.get("data", result), assume_valid=True)
        )
    except (TypeError, KeyError, AttributeError, graphql.GraphQLError) as error:
        raise DocumentError(file, f"This introspection result is incomplete: {error}") from None
