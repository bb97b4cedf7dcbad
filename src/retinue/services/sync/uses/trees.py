"""Reads tree-sitter's syntax trees, which exist even for a file with errors."""

from tree_sitter import Language, Node, Parser

Tree = Node


def parse(grammar: object, content: bytes) -> Tree:
    return Parser(Language(grammar)).parse(content.removeprefix(b"\xef\xbb\xbf")).root_node


def text(tree: Tree | None) -> str:
    return (tree.text or b"").decode(errors="replace") if tree else ""


def line(tree: Tree) -> int:
    return tree.start_point[0] + 1


def children(tree: Tree | None, *kinds: str) -> list[Tree]:
    """Return the children of these kinds, or with no kinds, all but punctuation and comments."""
    every = tree.named_children if tree else []
    return [one for one in every if (one.type in kinds if kinds else not one.type.endswith("comment"))]


def child(tree: Tree | None, *kinds: str) -> Tree | None:
    return next(iter(children(tree, *kinds)), None)


def has_token(tree: Tree, *tokens: str) -> bool:
    return any(one.type in tokens for one in tree.children)
