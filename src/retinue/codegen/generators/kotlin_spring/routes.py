"""The patterns by which Spring finds a handler. The handler then matches the raw path itself."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import zip_longest
from typing import NamedTuple, TypeAlias
from urllib.parse import unquote

from retinue.codegen.authoring import Document, NotSupported, Operation, Slot, Snippet, Wire
from retinue.codegen.lang.kotlin import literal

_Selectors: TypeAlias = tuple[tuple[str, str, str | None], ...]
"""The place, name and value of each query field or header that a request must have."""
_METHODS = ("delete", "get", "head", "options", "patch", "post", "put", "trace")
_SLOT, _REST, _MATRIX = "\0", "\1", ";"
# Spring would take these for a wildcard, a placeholder or a property, or refuse the pattern.
_SPECIAL = re.compile(f"[*?{{}}/]|[$#{_SLOT}]{_SLOT}")


class Mapping(NamedTuple):
    """What Spring routes by."""

    method: str
    """Empty for a method that Spring does not know, which only a mapping of every method receives."""
    pattern: str
    selectors: _Selectors

    def overlaps(self, other: "Mapping") -> bool:
        """Whether some path may match both patterns."""
        for mine, theirs in zip_longest(self.pattern.split("/"), other.pattern.split("/")):
            if "**" in (mine, theirs):
                return True
            if mine is None or theirs is None or (mine != theirs and _SLOT not in mine + theirs):
                return False
        return True

    def path(self, names: Sequence[str] = ()) -> str:
        """Return the pattern as Spring writes it. Without `names`, its placeholders are numbered."""
        names = names or [f"part{index + 1}" for index in range(self.pattern.count(_SLOT))]
        return self.pattern.replace(_SLOT, "{{{}}}").format(*names)

    def annotation(self, names: Sequence[str] = ()) -> Snippet:
        method = [f"method = [RequestMethod.{self.method.upper()}]"] if self.method else []
        arguments = [literal(self.path(names)), *method, *_selector_arguments(self.selectors)]
        return f"@RequestMapping({', '.join(arguments)})"


def mapping_of(document: Document, operation: Operation) -> Mapping:
    wire = document.wire(operation)
    if operation.method not in _METHODS:
        return Mapping("", _pattern(wire)[0], ())
    return Mapping(operation.method, _pattern(wire)[0], wire.selectors)


def is_dispatched(document: Document, operation: Operation) -> bool:
    """Whether Spring cannot find the operation's handler, so that the `Dispatcher` must."""
    mapping = mapping_of(document, operation)
    return not mapping.method or _mapping_counts(document)[mapping] > 1


def request_mapping(document: Document, operation: Operation) -> Snippet:
    """Return the `@RequestMapping` of an operation's handler, or nothing if it `is_dispatched`.

    Raises `NotSupported` if the operation gets no route.
    """
    if operation.graphql or operation.webhook:
        raise NotSupported("A webhook gets no route." if operation.webhook else "GraphQL is not served.")
    wire = document.wire(operation)
    if wire.hidden_by:
        raise NotSupported(f"A server cannot tell it from {wire.hidden_by}.")
    names = [part.name for part in wire.path if isinstance(part, Slot)]
    if (
        not _pattern(wire)[1]
        or any(slot.segments for slot in wire.parameters)
        or len(set(names)) < len(names)
        or not all(name.isascii() and name.isidentifier() for name in names)
    ):
        names = []
    annotation = mapping_of(document, operation).annotation(names)
    return "" if is_dispatched(document, operation) else annotation


def raw_route(wire: Wire) -> str:
    """Return a path as `matchPath` of `Exchange.kt` takes it."""
    return "".join(part if isinstance(part, str) else f"{{{part.pattern}}}" for part in wire.path)


def _selector_arguments(selectors: _Selectors) -> list[Snippet]:
    """Return the `params` and `headers` of an operation's `@RequestMapping`."""
    arguments = []
    for place, argument in (("query", "params"), ("header", "headers")):
        texts = []
        for _, name, value in (selector for selector in selectors if selector[0] == place):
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
def _mapping_counts(document: Document) -> Counter[Mapping]:
    return Counter(
        mapping_of(document, operation)
        for operation in document.operations
        if not (operation.webhook or document.wire(operation).hidden_by)
    )
