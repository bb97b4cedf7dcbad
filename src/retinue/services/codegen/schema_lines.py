"""Finds the lines of a schema's text that JSON pointers refer to."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import count
from typing import Any

import yaml

from retinue.codegen.document.issues import child
from retinue.codegen.document.load.references import keys_of
from retinue.tools import limits

# JSON is valid YAML, except for these characters, which libyaml refuses.
_REFUSED = re.compile(r"\\u[dD][89a-fA-F]..|[\x7f-\x9f\u2028\u2029\ufffe\uffff]")
Extent = tuple[int, int]
"""The first and the last line, counted from 1."""


def data_extents(text: str, pointers: Collection[str]) -> dict[str, Extent]:
    """Return the lines of each pointer in a JSON or YAML text.

    A value that is not written out, as behind an alias, gets the lines of its nearest ancestor.
    """
    chains = {pointer: _with_ancestors(pointer) for pointer in pointers}
    wanted = {place for chain in chains.values() for place in chain}
    found: dict[str, Extent] = {}
    open_places: list[str] = []
    with suppress(yaml.YAMLError):
        for place, line in _places(_REFUSED.sub("?", text)):
            while open_places and not place.startswith(f"{open_places[-1]}/"):
                first = found[open_places[-1]][0]
                found[open_places.pop()] = first, max(first, line - 1)
            if place in wanted:
                found[place] = line, text.count("\n") + 1 if not open_places else found[open_places[-1]][1]
                open_places.append(place)
            elif not open_places and len(found) == len(wanted):
                break
    nearest = {
        pointer: next((each for each in chain if each in found), "") for pointer, chain in chains.items()
    }
    return {pointer: found[place] for pointer, place in nearest.items() if place}


def _with_ancestors(pointer: str) -> list[str]:
    """Return a pointer and then its ancestors, nearest first."""
    parts = pointer.split("/")
    return ["/".join(parts[:count]) for count in range(len(parts), 1, -1)]


def _places(text: str) -> Iterator[tuple[str, int]]:
    """Yield the pointer and the line of each key and of each item of a list."""
    above: list[tuple[str, Iterator[int] | None]] = []
    place: str | None = ""  # The next value's pointer, or None before a key or an item.
    for event in yaml.parse(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader)):
        if isinstance(event, yaml.CollectionEndEvent):
            above.pop()
        elif isinstance(event, yaml.NodeEvent):
            if place is None:
                if not above:
                    return
                parent, numbers = above[-1]
                place = child(parent, next(numbers) if numbers else getattr(event, "value", ""))
                yield place, event.start_mark.line + 1  # type: ignore[union-attr]
                if not numbers and not isinstance(event, yaml.CollectionStartEvent):
                    continue
            if isinstance(event, yaml.CollectionStartEvent):
                if len(above) >= limits.LOCATED_DEPTH:
                    return
                above.append((place, count() if isinstance(event, yaml.SequenceStartEvent) else None))
            place = None


def graphql_extents(text: str, pointers: Collection[str]) -> dict[str, Extent]:
    """Return the lines of each pointer in a GraphQL text."""
    from graphql import GraphQLError, parse

    try:
        definitions = parse(text).definitions
    except (GraphQLError, RecursionError):
        return {}
    found = {}
    for pointer in pointers:
        nodes: list[Any] = list(definitions)
        for key in keys_of(pointer):
            names = [(node, name) for node in nodes if (name := getattr(node, "name", None))]
            if not (matches := [(node, name) for node, name in names if name.value == key]):
                break
            node, name = matches[0]
            found[pointer] = name.loc.start_token.line, node.loc.end_token.line
            inner = (
                getattr(node, part, None) for node, _ in matches for part in ("fields", "arguments", "values")
            )
            nodes = [each for members in inner for each in members or ()]
    return found
