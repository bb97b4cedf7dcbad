"""Makes a server's argument schema safe to validate against and fit to send to a model."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

import msgspec

from retinue.tools.mcp import limits

_COMBINATIONS = ("allOf", "anyOf", "oneOf")
_CONDITIONS = ("not", "if", "then", "else")
# Model servers refuse these at the top level. The MCP server still enforces them.
_NOT_AT_TOP = (*_COMBINATIONS, "not", "enum")


def usable_schema(schema: dict[str, Any]) -> dict[str, Any]:
    """Return a schema that models accept. Raises `ValueError` with the reason if there is none."""
    import jsonschema_rs

    if len(msgspec.json.encode(schema)) > limits.SCHEMA_BYTES:
        raise ValueError(f"is larger than {limits.SCHEMA_BYTES:,} bytes")
    if not schema.get("properties") and schema.keys() & _COMBINATIONS:
        raise ValueError("is a combination of schemas, which model servers refuse")
    kept = {key: value for key, value in schema.items() if key not in _NOT_AT_TOP}
    kept |= {"type": "object", "properties": schema.get("properties") or {}}
    require_bounded(kept)
    try:
        jsonschema_rs.validator_for(kept, offline=True)
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        raise ValueError(f"is not valid ({str(error).splitlines()[0]})") from error
    return kept


def require_bounded(schema: dict[str, Any]) -> None:
    """Raise `ValueError` with the reason if a schema refers elsewhere, or validating might never end."""
    branches = _Branches(schema)
    for node in _objects(schema):
        branches.count(node)


def _objects(value: object, depth: int = 0) -> Iterator[dict[str, Any]]:
    if depth > limits.SCHEMA_DEPTH:
        raise ValueError(f"is nested more than {limits.SCHEMA_DEPTH} deep")
    if isinstance(value, dict):
        yield value
        for child in value.values():
            yield from _objects(child, depth + 1)
    elif isinstance(value, list):
        for child in value:
            yield from _objects(child, depth + 1)


class _Branches:
    """Counts the subschemas that apply to one value.

    A few references can make validating one value take for ever, and validation cannot be interrupted.
    """

    def __init__(self, root: dict[str, Any]) -> None:
        self._root = root
        self._id_keywords = ("$id", "id") if "draft-04" in str(root) else ("$id",)
        self._counts: dict[int, int] = {}

    def count(self, node: object, depth: int = 0) -> int:
        if not isinstance(node, dict):
            return 1
        if depth > limits.SCHEMA_DEPTH:
            raise ValueError("has circular references")
        if id(node) not in self._counts:
            self._counts[id(node)] = 1 + sum(self.count(each, depth + 1) for each in self._applied(node))
        if self._counts[id(node)] > limits.SCHEMA_BRANCHES:
            raise ValueError(f"applies more than {limits.SCHEMA_BRANCHES:,} schemas to one value")
        return self._counts[id(node)]

    def _applied(self, node: dict[str, Any]) -> Iterator[object]:
        """Yield the subschemas that apply to the same value as `node`."""
        rebasing = ("$dynamicRef", "$recursiveRef", *(() if node is self._root else self._id_keywords))
        if keyword := next((key for key in rebasing if isinstance(node.get(key), str)), None):
            raise ValueError(f"uses {keyword}")
        if isinstance(reference := node.get("$ref"), str):
            yield self._target(reference)
        yield from (node[key] for key in _CONDITIONS if key in node)
        for key in _COMBINATIONS:
            if isinstance(node.get(key), list):
                yield from node[key]
        for key in ("dependentSchemas", "dependencies"):
            if isinstance(node.get(key), dict):
                yield from node[key].values()

    def _target(self, reference: str) -> object:
        start, *steps = unquote(reference).split("/")
        if start != "#":
            raise ValueError("has a $ref that is not a pointer into the schema itself")
        node: Any = self._root
        try:
            for step in steps:
                node = node[
                    int(step) if isinstance(node, list) else step.replace("~1", "/").replace("~0", "~")
                ]
        except (LookupError, TypeError, ValueError):
            raise ValueError("has a $ref that leads nowhere") from None
        return node
