"""The patterns by which Spring finds a handler. The handler then matches the raw path itself."""

import re
from collections import Counter
from functools import lru_cache
from urllib.parse import unquote

from retinue.codegen.authoring import Document, NotSupported, Operation, Slot, Snippet, Wire
from retinue.codegen.lang.kotlin import literal

_METHODS = ("delete", "get", "head", "options", "patch", "post", "put", "trace")
_SLOT, _REST, _MATRIX = "\0", "\1", ";"
# Spring would take these for a wildcard, a placeholder or a property, or refuse the pattern.
_SPECIAL = re.compile(f"[*?{{}}/]|[$#{_SLOT}]{_SLOT}")


def request_mapping(document: Document, operation: Operation) -> str:
    """Return the pattern for an operation's `@RequestMapping`.

    Raises `NotSupported` if Spring cannot route the operation.
    """
    if operation.graphql or operation.webhook:
        raise NotSupported("A webhook gets no route." if operation.webhook else "GraphQL is not served.")
    if operation.method not in _METHODS:
        raise NotSupported(f"Spring has no method {operation.method.upper()}.")
    wire = document.wire(operation)
    if wire.hidden_by:
        raise NotSupported(f"A server cannot tell it from {wire.hidden_by}.")
    pattern, is_exact = _pattern(wire)
    if not is_exact and _pattern_counts(document)[operation.method, pattern, wire.selectors] > 1:
        raise NotSupported("Spring cannot tell its path from that of another operation.")
    names = [part.name for part in wire.path if isinstance(part, Slot)]
    if (
        not is_exact
        or any(slot.segments for slot in wire.parameters)
        or len(set(names)) < len(names)
        or not all(name.isascii() and name.isidentifier() for name in names)
    ):
        names = [f"part{index + 1}" for index in range(pattern.count(_SLOT))]
    return pattern.replace(_SLOT, "{{{}}}").format(*names)


def selector_arguments(wire: Wire) -> list[Snippet]:
    """Return the `params` and `headers` of an operation's `@RequestMapping`."""
    arguments = []
    for place, argument in (("query", "params"), ("header", "headers")):
        texts = []
        for _, name, value in (selector for selector in wire.selectors if selector.place == place):
            if re.search("^!|!$|=", name):
                raise NotSupported(f"Spring cannot route by the name `{name}`.")
            texts.append(literal(name if value is None else f"{name}={value}"))
        if texts:
            arguments.append(f"{argument} = [{', '.join(texts)}]")
    return arguments


def _placeholder(slot: Slot) -> str:
    if slot.style == "matrix":
        return _MATRIX
    return (slot.segments or "*").replace("**", _REST).replace("*", _SLOT)


def _pattern(wire: Wire) -> tuple[str, bool]:
    """Return Spring's pattern for a path, and whether it is as specific as the path."""
    text = "".join(part if isinstance(part, str) else _placeholder(part) for part in wire.path)
    segments = []
    for segment in text.split("/")[1:]:
        # Spring drops what follows a semicolon, and only `**` matches a segment that is then empty.
        if segment.startswith(_MATRIX) or _REST in segment:
            segments.append("**")
            break
        decoded = unquote(segment.partition(_MATRIX)[0].replace("%00", "*"))
        segments.append(_SLOT if _SPECIAL.search(decoded) else decoded)
    pattern = "/" + "/".join(segments)
    return pattern, pattern == unquote(text) and "*" not in pattern


@lru_cache(maxsize=1)
def _pattern_counts(document: Document) -> Counter[tuple[object, ...]]:
    """Count the operations for each method, pattern and selectors."""
    wires = (
        (operation.method, document.wire(operation))
        for operation in document.operations
        if not operation.webhook
    )
    return Counter(
        (method, _pattern(wire)[0], wire.selectors) for method, wire in wires if not wire.hidden_by
    )
