"""The patterns by which Spring finds a handler. The handler then matches the raw path itself."""

import re
from collections import Counter
from functools import lru_cache
from urllib.parse import unquote

from retinue.codegen.authoring import Document, NotSupported, Operation, Slot, Wire

_METHODS = ("delete", "get", "head", "options", "patch", "post", "put", "trace")
_SLOT, _MATRIX = "\0", ";"
# Spring would take these for a wildcard, a placeholder or a property, or refuse the pattern.
_SPECIAL = re.compile(f"[*?{{}}/]|[$#{_SLOT}]{_SLOT}")


def mapping_of(document: Document, operation: Operation) -> str:
    """Raises NotSupported where there can be no handler."""
    if operation.graphql or operation.webhook:
        raise NotSupported("A webhook gets no route." if operation.webhook else "GraphQL is not served.")
    if operation.method not in _METHODS:
        raise NotSupported(f"Spring has no method {operation.method.upper()}.")
    if (wire := document.wire(operation)).hidden_by:
        raise NotSupported(f"A server cannot tell it from {wire.hidden_by}.")
    pattern, is_exact = _pattern(wire)
    if not is_exact and _patterns(document)[operation.method, pattern] > 1:
        raise NotSupported("Spring cannot tell its path from that of another operation.")
    names = [one.name for one in wire.path if isinstance(one, Slot)]
    if (
        not is_exact
        or len(set(names)) < len(names)
        or not all(one.isascii() and one.isidentifier() for one in names)
    ):
        names = [f"part{index + 1}" for index in range(pattern.count(_SLOT))]
    return pattern.replace(_SLOT, "{{{}}}").format(*names)


def _pattern(wire: Wire) -> tuple[str, bool]:
    """With whether it says as much as the path does."""
    text = "".join(
        one if isinstance(one, str) else _MATRIX if one.style == "matrix" else _SLOT for one in wire.path
    )
    segments = []
    for segment in text.split("/")[1:]:
        # Spring drops what follows a semicolon, and only `**` matches a segment that is then empty.
        if segment.startswith(_MATRIX):
            segments.append("**")
            break
        seen = unquote(segment.partition(_MATRIX)[0].replace("%00", "*"))
        segments.append(_SLOT if _SPECIAL.search(seen) else seen)
    pattern = "/" + "/".join(segments)
    return pattern, pattern == unquote(text) and "*" not in pattern


@lru_cache(maxsize=1)
def _patterns(document: Document) -> Counter[tuple[str, str]]:
    wires = ((one.method, document.wire(one)) for one in document.operations if not one.webhook)
    return Counter((method, _pattern(wire)[0]) for method, wire in wires if not wire.hidden_by)
