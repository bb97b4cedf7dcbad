"""Finding a document's examples. Few generators use them, so the files are read again on demand."""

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
        """Yield the schema's examples, after those of the body or parameter that holds it."""
        node = self._resolver.node_at(schema.at)
        parent_at, _, key = schema.at.rpartition("/")
        if not isinstance(node, dict):
            return
        # A part that is not described has the location of its object or array.
        if isinstance(schema, Anything) and not node.keys().isdisjoint(_CONTAINER_KEYWORDS):
            return
        if key == "schema" and not parent_at.endswith("/properties"):
            yield from self._examples_in(self._resolver.node_at(parent_at), parent_at)
        yield from self._examples_in(node, schema.at)

    def _examples_in(self, node: Any, at: str) -> Iterator[Any]:
        yield from (node[key] for key in ("example", "x-example") if key in node)
        examples = node.get("examples")
        if isinstance(examples, list):
            yield from examples
        for name, example in examples.items() if isinstance(examples, dict) else ():
            if self._is_swagger:  # Swagger 2 has the bare value, by media type
                yield example
                continue
            with suppress(DocumentError):
                found, _ = self._resolver.follow(example, child(f"{at}/examples", name))
                if isinstance(found, dict) and "value" in found:
                    yield found["value"]
