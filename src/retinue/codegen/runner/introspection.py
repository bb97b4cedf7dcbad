"""Telling a GraphQL endpoint from a file's address, and asking it for its schema."""

import re
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from msgspec import json

from retinue.codegen.document.graphql import EXTENSIONS
from retinue.codegen.runner import limits
from retinue.codegen.runner.errors import UnavailableError

if TYPE_CHECKING:
    from retinue.codegen.runner.download import Downloader, Fetched

_NO_SCHEMA = re.compile(rb'\s*+(?:<|\{\s*+"(?:errors|data"\s*+:\s*+null)|\Z)')
_ENDPOINT_REPLY = re.compile(rb'(?i)graphi?ql|apollo|\A\s*+\{\s*+"errors"\s*+:\s*+\[\s*+\{\s*+"message"')
# What the specification has added. A server that lacks one refuses the whole query, so each try asks less.
_ADDITIONS = ("one_of", "input_value_deprecation", "specified_by_url")


def is_endpoint(reply: "Fetched") -> bool:
    """Return whether the reply to a GET holds no schema, and seems to come from a GraphQL server."""
    path = urlsplit(reply.address).path.lower()
    if path.endswith((*EXTENSIONS, ".yaml", ".yml")):
        return False
    if reply.is_success and not _NO_SCHEMA.match(reply.content):
        return False
    if re.search(r"graphql|\bgql\b", path):
        return True
    if path.endswith(".json"):
        return False
    return reply.status in (400, 405) or (reply.is_success and bool(_ENDPOINT_REPLY.search(reply.content)))


def introspect(downloader: "Downloader", url: str, room: int, sign_for: str | None) -> bytes:
    """Return an endpoint's schema as the result of an introspection query, with nothing that varies."""
    from graphql import get_introspection_query

    for skipped in range(len(_ADDITIONS) + 1):
        additions: dict[str, Any] = dict.fromkeys(_ADDITIONS[skipped:], True)
        query = {"query": get_introspection_query(**additions), "operationName": "IntrospectionQuery"}
        reply = downloader.request(url, room, sign_for, json.encode(query))
        result = _decoded(reply.content)
        data, errors = result.get("data"), result.get("errors")
        if isinstance(data, dict) and data.get("__schema") and not errors:
            return json.encode({"__schema": data["__schema"]})
        if not errors or reply.status in (401, 403, 429):
            break
    said = _first_message(errors)
    if not said:
        reply.require_success()
        raise UnavailableError("it gives neither a schema nor an answer to a GraphQL introspection query")
    if reply.status in (401, 429) or not re.search(r"(?i)introspect|__schema", said):
        raise UnavailableError(f"it refused the introspection query, saying {said!r}{reply.advice}")
    advice = "Turn it on, use a development server, or give the schema as a file"
    raise UnavailableError(f"introspection is off at this GraphQL endpoint, which says {said!r}. {advice}")


def _decoded(content: bytes) -> dict[str, Any]:
    try:
        return json.decode(content, type=dict[str, Any])
    except (ValueError, RecursionError):
        return {}


def _first_message(errors: object) -> str:
    first = errors[0] if isinstance(errors, list) and errors else errors or ""
    return str(first.get("message", first) if isinstance(first, dict) else first)[: limits.QUOTED_CHARACTERS]
