"""The original locations of the nodes that were moved or created while a document was loaded."""

from typing import Any, TypeVar

Node = TypeVar("Node")


class Expanded(dict[str, Any]):
    """The top of a YAML file whose aliases were replaced by copies."""


class Origins:
    def __init__(self) -> None:
        # Keeping each node alive stops its id from being reused.
        self._noted: dict[int, tuple[object, str]] = {}

    def note(self, node: Node, location: str) -> Node:
        """Record the node's original location, and return the node."""
        if isinstance(node, dict | list):
            self._noted[id(node)] = node, location
        return node

    def locate(self, node: object, default: str) -> str:
        noted = self._noted.get(id(node))
        return noted[1] if noted else default
