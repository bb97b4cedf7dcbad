"""A document's examples. Few generators want them, so parsing leaves them, and the files are read again."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from retinue.codegen.document.issues import DocumentError, child
from retinue.codegen.document.load.resolver import Resolver
from retinue.codegen.document.model.schemas import Anything, Schema
from retinue.codegen.document.sources import Sources

_CONTAINER_KEYWORDS = ("type", "properties", "required", "items", "prefixItems")


class Examples:
    def __init__(self, sources: Sources) -> None:
        self._resolver = Resolver(sources, [])
        self._is_swagger = self._resolver.node_at("/swagger") is not None

    def of(self, schema: Schema) -> Iterator[Any]:
        """Those of the body or parameter that holds it come first."""
        node, (above, _, key) = self._resolver.node_at(schema.at), schema.at.rpartition("/")
        if not isinstance(node, dict):
            return
        # A part that is not described has the location of its object or array.
        if isinstance(schema, Anything) and not node.keys().isdisjoint(_CONTAINER_KEYWORDS):
            return
        if key == "schema" and not above.endswith("/properties"):
            yield from self._written(self._resolver.node_at(above), above)
        yield from self._written(node, schema.at)

    def _written(self, node: Any, at: str) -> Iterator[Any]:
        yield from (node[key] for key in ("example", "x-example") if key in node)
        examples = node.get("examples")
        if isinstance(examples, list):
            yield from examples
        for name, example in examples.items() if isinstance(examples, dict) else ():
            if self._is_swagger:  # which has the bare value, by media type
                yield example
                continue
            with suppress(DocumentError):
                found, _ = self._resolver.follow(example, child(f"{at}/examples", name))
                if isinstance(found, dict) and "value" in found:
                    yield found["value"]
