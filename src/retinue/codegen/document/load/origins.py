"""Where the nodes that were moved or made stand in the user's files."""

from typing import TypeVar

Node = TypeVar("Node")


class Origins:
    def __init__(self) -> None:
        # Holding each node keeps its id from being used again.
        self._noted: dict[int, tuple[object, str]] = {}

    def note(self, node: Node, location: str) -> Node:
        if isinstance(node, dict | list):
            self._noted[id(node)] = node, location
        return node

    def locate(self, node: object, usual: str) -> str:
        noted = self._noted.get(id(node))
        return noted[1] if noted else usual
