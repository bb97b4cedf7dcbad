"""Parsing a well-formed schema several times faster than graphql-core, into its nodes but without locations.

The type definitions, which are nearly all of a large schema, are read here. The library reads the rest.
"""

import re
from collections.abc import Callable
from functools import cache
from typing import Any

import graphql
from graphql import language as ast
from graphql.language.block_string import dedent_block_string_lines

_TOKEN = re.compile(
    r'''(?:[ \t\n,]++|\#[^\n]*+)*+
    ( [A-Za-z_][A-Za-z0-9_]*+ | """(?:[^"\\]++|\\"""|\\|"(?!""))*+""" | """.* | "(?:[^"\\\n]++|\\.)*+"
    | [-0-9][-+.\w]*+ | \.\.\. | . | \Z )''',
    re.VERBOSE | re.DOTALL,
)
_TYPES = ("type", "interface", "input", "enum", "union", "scalar")
_OTHERS = ("directive", "schema", "extend")
_NESTING = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}


def scan(text: str) -> list[ast.DefinitionNode] | None:
    """Return the definitions, or None if the text is anything but a well-formed schema."""
    try:
        return _Scanner(text).definitions()
    except (ValueError, IndexError, RecursionError, graphql.GraphQLSyntaxError):
        return None


class _Scanner:
    def __init__(self, text: str) -> None:
        self._tokens: list[str] = _TOKEN.findall(text)[::-1]
        """The tokens that are left, the next one last. The end of the text is an empty one."""
        self._take = self._tokens.pop
        # Nodes are immutable, so those that are written alike are shared.
        self._name, self._string = cache(_name), cache(_string)
        self._parsed = cache(lambda parse, text: parse(text))

    def definitions(self) -> list[ast.DefinitionNode]:
        found: list[ast.DefinitionNode] = []
        while self._tokens[-1]:
            if self._tokens[-2 if self._tokens[-1][0] == '"' else -1] in _OTHERS:
                found += graphql.parse(self._other_definition(), no_location=True).definitions
            else:
                found.append(self._type_definition())
        if not all(
            isinstance(one, ast.TypeSystemDefinitionNode | ast.TypeSystemExtensionNode) for one in found
        ):
            raise ValueError
        return found

    def _other_definition(self) -> str:
        words = [self._take(), self._balanced()]
        while (word := self._tokens[-1]) and word[0] != '"' and word not in (*_TYPES, *_OTHERS):
            words.append(self._balanced())
        return " ".join(words)

    def _type_definition(self) -> ast.DefinitionNode:
        description, kind = self._description(), self._take()
        parts: dict[str, Any] = {"description": description, "name": self._name(self._take())}
        if kind in ("type", "interface"):
            parts["interfaces"] = self._names("implements", "&")
        parts["directives"] = self._directives()
        match kind:
            case "type":
                return ast.ObjectTypeDefinitionNode(**parts, fields=self._list("{", self._field, "}"))
            case "interface":
                return ast.InterfaceTypeDefinitionNode(**parts, fields=self._list("{", self._field, "}"))
            case "input":
                return ast.InputObjectTypeDefinitionNode(**parts, fields=self._list("{", self._input, "}"))
            case "enum":
                return ast.EnumTypeDefinitionNode(**parts, values=self._list("{", self._enum_value, "}"))
            case "union":
                return ast.UnionTypeDefinitionNode(**parts, types=self._names("=", "|"))
            case "scalar":
                return ast.ScalarTypeDefinitionNode(**parts)
        raise ValueError

    def _field(self) -> ast.FieldDefinitionNode:
        return ast.FieldDefinitionNode(
            description=self._description(),
            name=self._name(self._take()),
            arguments=self._list("(", self._input, ")"),
            type=self._type(),
            directives=self._directives(),
        )

    def _input(self) -> ast.InputValueDefinitionNode:
        return ast.InputValueDefinitionNode(
            description=self._description(),
            name=self._name(self._take()),
            type=self._type(),
            default_value=self._parsed(_value, self._balanced()) if self._skip("=") else None,
            directives=self._directives(),
        )

    def _enum_value(self) -> ast.EnumValueDefinitionNode:
        description, name = self._description(), self._take()
        if name in ("true", "false", "null"):
            raise ValueError
        return ast.EnumValueDefinitionNode(
            description=description, name=self._name(name), directives=self._directives()
        )

    def _description(self) -> ast.StringValueNode | None:
        return self._string(self._take()) if self._tokens[-1][:1] == '"' else None

    def _type(self) -> Any:
        if self._take() != ":":
            raise ValueError
        return self._parsed(_type, self._balanced() + ("!" if self._skip("!") else ""))

    def _directives(self) -> Any:
        if self._tokens[-1] != "@":
            return None
        words = []
        while self._skip("@"):
            words += ["@", self._take(), self._balanced() if self._tokens[-1] == "(" else ""]
        return self._parsed(_directives, " ".join(words))

    def _names(self, opening: str, separator: str) -> tuple[ast.NamedTypeNode, ...] | None:
        if not self._skip(opening):
            return None
        self._skip(separator)
        names = [self._take()]
        while self._skip(separator):
            names.append(self._take())
        return tuple(ast.NamedTypeNode(name=self._name(one)) for one in names)

    def _list(self, opening: str, item: Callable[[], Any], closing: str) -> tuple[Any, ...] | None:
        if not self._skip(opening):
            return None
        items = [item()]
        while not self._skip(closing):
            items.append(item())
        return tuple(items)

    def _skip(self, token: str) -> bool:
        return self._tokens[-1] == token and bool(self._take())

    def _balanced(self) -> str:
        """Take one token, or a bracket with all that it encloses."""
        if (first := self._take()) not in _NESTING:
            return first
        words, depth = [first], _NESTING[first]
        while depth > 0:
            words.append(self._take())
            depth += _NESTING.get(words[-1], 0)
        return " ".join(words)


def _name(token: str) -> ast.NameNode:
    if not (token.isascii() and token.isidentifier()):
        raise ValueError
    return ast.NameNode(value=token)


def _string(token: str) -> Any:
    if token.startswith('"""') and token.endswith('"""', 3) and "\\" not in token:
        lines = dedent_block_string_lines(token[3:-3].split("\n"))
        return ast.StringValueNode(value="\n".join(lines), block=True)
    return _value(token)


def _value(text: str) -> ast.ConstValueNode:
    return graphql.parse_const_value(text, no_location=True)


def _type(text: str) -> ast.TypeNode:
    return graphql.parse_type(text, no_location=True)


def _directives(text: str) -> Any:
    (scalar,) = graphql.parse(f"scalar S {text}", no_location=True).definitions
    return getattr(scalar, "directives", None)
