"""A schema's files as one table of types, with their extensions merged in. What is broken is left out."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Literal, TypeAlias

import graphql
from graphql import language as ast
from msgspec import Struct

from retinue.codegen.document import limits
from retinue.codegen.document.decoding import Unreadable, as_text, decode
from retinue.codegen.document.graphql import is_introspection
from retinue.codegen.document.issues import DocumentError, Issue, Level
from retinue.codegen.document.sources import Sources
from retinue.core.errors import suggest

Kind: TypeAlias = Literal["scalar", "enum", "input", "object", "interface", "union"]
FieldNode: TypeAlias = ast.FieldDefinitionNode | ast.InputValueDefinitionNode

BUILT_IN = ("String", "ID", "Int", "Float", "Boolean")
_KINDS: dict[str, Kind] = {"scalar": "scalar", "enum": "enum", "input_object": "input"}
_KINDS |= {"object": "object", "interface": "interface", "union": "union"}


class Field(Struct, frozen=True):
    """Or an argument."""

    at: str
    node: FieldNode
    arguments: dict[str, "Field"]

    @property
    def target(self) -> str:
        """Its type without the lists and marks around it."""
        inner = self.node.type
        while isinstance(inner, ast.ListTypeNode | ast.NonNullTypeNode):
            inner = inner.type
        assert isinstance(inner, ast.NamedTypeNode)
        return inner.name.value

    @property
    def must_be_given(self) -> bool:
        return isinstance(self.node.type, ast.NonNullTypeNode) and not getattr(
            self.node, "default_value", None
        )

    @property
    def deprecated(self) -> bool:
        return has_directive(self.node, "deprecated")


class Definition(Struct, kw_only=True):
    at: str
    name: str
    kind: Kind
    description: str = ""
    fields: dict[str, Field] = {}
    values: list[str] = []
    """Of an enum."""
    members: list[str] = []
    """The objects that a union or an interface stands for."""
    one_of: bool = False


class Sdl:
    """Raises `DocumentError` where a file cannot be parsed."""

    def __init__(self, sources: Sources, scalars: Iterable[str]) -> None:
        """`scalars` count as declared if they are used, since some servers build them in."""
        self.issues: list[Issue] = []
        self.types: dict[str, Definition] = {}
        self.roots: dict[str, str] = {}
        """The type of each kind of operation."""
        self.lost: list[tuple[str, str]] = []
        """Types, and the fields that they have lost."""
        self._scalars = set(scalars)
        self._memberships: list[tuple[str, ast.NamedTypeNode]] = []
        self._implementers: dict[str, list[str]] = defaultdict(list)
        files = [
            (f"{name}#" * (len(sources.files) > 1), content)
            for name, content in sorted(sources.files.items())
        ]
        nodes = [(file, node) for file, content in files for node in _parse(file, content)]
        for file, node in sorted(nodes, key=lambda pair: pair[1].kind.endswith("extension")):
            self._add(file, node)
        if not self.types:
            raise DocumentError("", "This defines no GraphQL type. Give the schema, not the queries to it.")
        self._link()

    def is_leaf(self, name: str) -> bool:
        return name in BUILT_IN or self.types[name].kind in ("scalar", "enum")

    def _add(self, file: str, node: ast.DefinitionNode) -> None:
        if isinstance(node, ast.SchemaDefinitionNode | ast.SchemaExtensionNode):
            self.roots |= {one.operation.value: one.type.name.value for one in node.operation_types or ()}
        if not isinstance(node, ast.TypeDefinitionNode | ast.TypeExtensionNode):
            return
        name, kind = node.name.value, _KINDS[node.kind.partition("_type_")[0]]
        if name in BUILT_IN or name.startswith("__"):
            return
        at = f"{file}/{name}"
        known = self.types.setdefault(name, Definition(at=at, name=name, kind=kind))
        if known.kind != kind:
            self._report(
                "error", at, node, f"`{name}` is already defined as `{known.kind}`, so this is left out."
            )
            return
        known.description = known.description or description_of(node)
        known.one_of |= has_directive(node, "oneOf")
        known.values += [one.name.value for one in getattr(node, "values", None) or ()]
        self._memberships += [(name, member) for member in getattr(node, "types", None) or ()]
        for interface in getattr(node, "interfaces", None) or () if kind == "object" else ():
            self._implementers[interface.name.value].append(name)
        for part in getattr(node, "fields", None) or ():
            field = _field(at, part)
            if known.fields.setdefault(part.name.value, field) is not field:
                self._report("warning", field.at, part, "This field is defined twice, and the first is used.")

    def _link(self) -> None:
        for definition in list(self.types.values()):
            for name, field in list(definition.fields.items()):
                is_input = definition.kind == "input"
                uses = [(field, is_input), *((argument, True) for argument in field.arguments.values())]
                if not all([self._is_sound(*use) for use in uses]):  # noqa: C419 - each reports its own
                    self.lost.append((definition.name, name))
                    del definition.fields[name]
            if definition.kind == "interface":
                definition.members = list(dict.fromkeys(self._implementers[definition.name]))
        for name, node in self._memberships:
            union, member = self.types[name], self.types.get(node.name.value)
            if not member or member.kind != "object":
                self._report("error", union.at, node, f"There is no object type `{node.name.value}`.")
            elif member.name not in union.members:
                union.members.append(member.name)
        named = self.roots or {kind: kind.title() for kind in ("query", "mutation", "subscription")}
        self.roots = {kind: name for kind, name in named.items() if name in self.types}

    def _is_sound(self, field: Field, is_input: bool) -> bool:
        if (name := field.target) in self._scalars and name not in BUILT_IN:
            self.types.setdefault(name, Definition(at=f"/{name}", name=name, kind="scalar"))
        if name not in self.types and name not in BUILT_IN:
            hint = suggest(name, [*self.types, *BUILT_IN]) if len(self.lost) < limits.SUGGESTIONS else ""
            problem = f"There is no type `{name}`. {hint if hint.endswith('?') else ''}".strip()
        elif self.is_leaf(name) or (self.types[name].kind == "input") == is_input:
            return True
        else:
            problem = f"`{name}` is {'no' if is_input else 'an'} input type."
        self._report("error", field.at, field.node, f"{problem} The field is left out.")
        return False

    def _report(self, level: Level, at: str, node: ast.Node, message: str) -> None:
        line = f"Line {node.loc.start_token.line}: " if node.loc else ""
        self.issues.append(Issue(level, at, line + message))


def description_of(node: ast.Node) -> str:
    text: ast.StringValueNode | None = getattr(node, "description", None)
    return text.value.strip() if text else ""


def has_directive(node: ast.Node, name: str) -> bool:
    return any(one.name.value == name for one in getattr(node, "directives", None) or ())


def _field(owner: str, node: FieldNode) -> Field:
    at = f"{owner}/{node.name.value}"
    return Field(
        at, node, {one.name.value: _field(at, one) for one in getattr(node, "arguments", None) or ()}
    )


def _parse(file: str, content: bytes) -> Iterable[ast.DefinitionNode]:
    if len(content) > limits.GRAPHQL_BYTES:
        raise DocumentError(file, f"A GraphQL file may have {limits.GRAPHQL_BYTES:,} bytes. Split it up.")
    try:
        text = _printed(file, content) if is_introspection(content) else as_text(content)
        is_blank = all(line.strip()[:1] in "#" for line in text.splitlines())
        return () if is_blank else graphql.parse(text).definitions
    except Unreadable as error:
        raise DocumentError(file, str(error)) from None
    except graphql.GraphQLSyntaxError as error:
        line, column = error.locations[0] if error.locations else (1, 1)
        raise DocumentError(file, str(Unreadable(error.description, line, column))) from None


def _printed(file: str, content: bytes) -> str:
    """A server's answer to the introspection query, as SDL."""
    answer = decode(content, file, [])
    assert isinstance(answer, dict)
    try:
        return graphql.print_schema(
            graphql.build_client_schema(answer.get("data", answer), assume_valid=True)
        )
    except (TypeError, KeyError, AttributeError, graphql.GraphQLError) as error:
        raise DocumentError(file, f"This introspection result is incomplete: {error}") from None
