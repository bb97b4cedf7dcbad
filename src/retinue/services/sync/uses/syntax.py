"""A syntax tree for any language, which keeps only how values move.

A list counts as its items, a promise as its result, and a type as a value of that type.
"""

from collections.abc import Iterator
from typing import Literal, TypeAlias

from msgspec import Struct
from msgspec.structs import astuple

Language: TypeAlias = Literal["python", "typescript", "kotlin"]

THIS = "this"


class Node(Struct, frozen=True, eq=False):
    """The base of all nodes. By itself, it is an expression with no value of interest."""


NOTHING = Node()


class NameExpr(Node, frozen=True):
    text: str
    line: int


class StringExpr(Node, frozen=True):
    value: str
    line: int


class MemberExpr(Node, frozen=True):
    """An attribute, a constant key or a part of a pattern."""

    owner: Node
    name: str
    line: int
    is_quoted: bool = False


class RecordEntry(Struct, frozen=True):
    name: str
    value: Node
    line: int


class Record(Node, frozen=True):
    """An object literal, a dictionary, an interface, or a call's keyword arguments."""

    entries: tuple[RecordEntry, ...]
    spreads: tuple[Node, ...]
    """What else goes into it. `NOTHING` stands for an entry with a computed key."""
    line: int


class CallExpr(Node, frozen=True):
    callee: Node
    arguments: tuple[Node, ...]
    line: int
    keywords: Record | None = None


class Either(Node, frozen=True):
    """An expression that has the value of any of its parts."""

    parts: tuple[Node, ...]


class Block(Node, frozen=True):
    """Parts that run in order, followed by the value of `result`."""

    parts: tuple[Node, ...]
    result: Node = NOTHING


class Branches(Node, frozen=True):
    """Alternatives, of which one runs."""

    parts: tuple[Node, ...]


class Scoped(Node, frozen=True):
    """A body with its own variables."""

    body: Node


class Compare(Node, frozen=True):
    left: Node
    right: Node


class Typed(Node, frozen=True):
    value: Node
    type: Node


class Bind(Node, frozen=True):
    name: str
    value: Node
    type: Node = NOTHING


class Put(Node, frozen=True):
    """An assignment to a member, or to a variable that was declared elsewhere, or a new item in either."""

    target: Node
    value: Node


class Return(Node, frozen=True):
    value: Node


class Import(Node, frozen=True):
    module: str
    line: int
    name: str = ""
    """The imported name, or empty for the module itself."""


class ImportAll(Node, frozen=True):
    module: str


class ParameterDef(Struct, frozen=True):
    name: str
    line: int
    type: Node = NOTHING


class Function(Node, frozen=True):
    parameters: tuple[ParameterDef, ...]
    body: Node
    line: int
    returns: Node = NOTHING
    name: str = ""
    role: Literal["", "getter", "constructor", "fixture", "test"] = ""
    """The function's special role. Pytest passes a fixture's result to each parameter of its name."""


class ClassDef(Node, frozen=True):
    bases: tuple[Node, ...]
    body: Node


class ParsedFile(Struct, frozen=True):
    body: Node
    package: str = ""
    """The Kotlin package, whose files share their names."""
    is_whole: bool = True
    """Whether all of the file could be parsed."""
    exports: Node | None = None
    """The statements whose names `export *` passes on, if it does not pass on all."""


def parts_of(node: Node) -> Iterator[Node]:
    """Yield the nodes directly below a node."""
    for field in astuple(node):
        for one in field if isinstance(field, tuple) else (field,):
            if isinstance(one, Node):
                yield one
            elif isinstance(one, RecordEntry):
                yield one.value
            elif isinstance(one, ParameterDef):
                yield one.type


def walk(root: Node) -> Iterator[Node]:
    """Yield a node and all below it, each once, and each before its parts."""
    pending, seen = [root], set()
    while pending:
        node = pending.pop()
        if node not in seen:
            seen.add(node)
            yield node
            pending += parts_of(node)
