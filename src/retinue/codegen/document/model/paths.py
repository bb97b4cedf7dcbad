"""Path templates as frameworks write them: placeholders that span segments, fixed queries and fragments."""

import re
from collections.abc import Container
from typing import NamedTuple
from urllib.parse import parse_qsl

from retinue.codegen.document.model.items import Operation

PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
"""A parameter in an operation's path."""
ANY_SEGMENTS = "**"

_DECORATED = re.compile(r"(\+|\*\*?)?([^=:+*]+)(?:(\+|:path|:\.[+*])|=(.+)|\*|:.+)?")
_LITERAL = re.compile(r"[\w~-][\w.~-]*", re.ASCII)
_WILDCARDS = {"*": "[^/]+", ANY_SEGMENTS: ".+"}


class RouteSelector(NamedTuple):
    """A query field or a header that a request must have to be one for an operation."""

    place: str
    name: str
    value: str | None
    """The value that it must have, or None for any."""


def template_of(path: str) -> str:
    """Return a path without its query and its fragment."""
    return path.partition("#")[0].partition("?")[0]


def read_placeholder(text: str, declared: Container[str]) -> tuple[str, str]:
    """Return the parameter's name in a placeholder, and the segments that it spans, if it says.

    It reads `{name=shelves/*}`, `{name+}`, `{+name}`, `{*name}` and `{name:constraint}`. A document may
    declare the parameter under the whole text.
    """
    if not (found := _DECORATED.fullmatch(text)):
        return text, ""
    segments = ANY_SEGMENTS if found[1] or found[3] else found[4] or ""
    steps = [step if step in _WILDCARDS or _LITERAL.fullmatch(step) else "*" for step in segments.split("/")]
    return text if text in declared else found[2], "" if steps == ["*"] else "/".join(steps)


def segments_in(pattern: str) -> str:
    """Return the segments that a schema's pattern spells out, as `shelves/[^/]+` does, or else "".

    Any other pattern with a slash, such as that of an ARN, describes a value whose slashes are escaped.
    """
    text = pattern.removeprefix("^").removesuffix("$").replace("\\/", "/")
    if "*" in text.replace(".*", ""):
        return ""
    steps = re.sub(r"\.[+*]", ANY_SEGMENTS, text).replace("[^/]+", "*").split("/")
    is_plain = all(step in _WILDCARDS or _LITERAL.fullmatch(step) for step in steps)
    has_collection = any(step not in _WILDCARDS for step in steps)
    return "/".join(steps) if is_plain and has_collection and len(steps) > 1 else ""


def pattern_of(segments: str) -> str:
    """Return a regular expression for segments, which has no group and means the same in every language."""
    steps = [_WILDCARDS.get(step) or step.replace(".", "[.]") for step in segments.split("/")]
    return "/".join(steps).replace("/.+", "(?:/.+)?")


def selectors_of(operation: Operation) -> tuple[RouteSelector, ...]:
    """Return what tells an operation from others with its method and path.

    That is its fixed query, and the required parameters that its fragment names, as in `/#Action=Run`.
    """
    address, _, fragment = operation.path.partition("#")
    if not (fragment or "?" in address):
        return ()
    fixed = "&".join(pair for pair in address.partition("?")[2].split("&") if "{" not in pair)
    selectors = [RouteSelector("query", name, value or None) for name, value in parse_qsl(fixed, True)]
    places = {
        one.name: one.place
        for one in operation.parameters
        if one.required and one.place in ("query", "header")
    }
    selectors += [
        RouteSelector(places[name], name, value or None)
        for name, value in parse_qsl(fragment, True)
        if name in places
    ]
    return tuple(selectors)
