"""From a location in a schema to its file and line."""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import count

import yaml

from retinue.codegen.document.decoding import Unreadable, as_text
from retinue.codegen.document.graphql import EXTENSIONS
from retinue.codegen.document.issues import child
from retinue.codegen.document.references import keys_of
from retinue.codegen.runner.gather import UnavailableError, graphql_files
from retinue.codegen.runner.places import is_url, public_name
from retinue.config.repository import Api
from retinue.services.codegen_tools.access import Access
from retinue.tools import limits
from retinue.tools.opening import read_up_to

# JSON is YAML, but for characters that libyaml refuses
_REFUSED = re.compile(r"\\u[dD][89a-fA-F]..|[\x7f-\x9f\u2028\u2029\ufffe\uffff]")


def located(access: Access, api: Api | None, locations: Iterable[str]) -> dict[str, str]:
    """Each as `FILE:LINE (POINTER)`, less what cannot be had."""
    wanted = set(filter(None, locations))
    if api is None:
        return {location: location for location in wanted}
    by_file: dict[str, dict[str, str]] = {}
    for location in wanted:
        name, _, pointer = ("", "", location) if location.startswith("/") else location.partition("#")
        by_file.setdefault(name, {})[location] = pointer
    described = {}
    for name, pointers in by_file.items():
        file = _file_of(access, api, name)
        lines = _lines_in(access, file, pointers.values())
        for location, pointer in pointers.items():
            line = f":{lines[pointer]}" if pointer in lines else ""
            described[location] = f"{file}{line} ({pointer})" if pointer else file
    return described


def _file_of(access: Access, api: Api, name: str) -> str:
    if is_url(name) or is_url(api.source):
        return public_name(name or api.source)
    source, files = os.path.join(access.root, api.source), {}
    with suppress(UnavailableError):
        files = graphql_files(source)
    if files:
        return os.path.relpath(files.get(name or min(files), source), access.root)
    return os.path.relpath(os.path.join(os.path.dirname(source), name) if name else source, access.root)


def _lines_in(access: Access, file: str, pointers: Collection[str]) -> dict[str, int]:
    if is_url(file) or not access.may_read(file):
        return {}
    try:
        text = as_text(read_up_to(os.path.realpath(access.context.root / file), limits.FILE_BYTES))
    except (OSError, Unreadable):
        return {}
    return (graphql_lines if file.lower().endswith(EXTENSIONS) else data_lines)(text, pointers)


def data_lines(text: str, pointers: Collection[str]) -> dict[str, int]:
    """In JSON or YAML. A place that is not spelled out, as behind an alias, has the line of one above."""
    found: dict[str, int] = {}
    left = set(filter(None, pointers))
    with suppress(yaml.YAMLError):
        for place, line in _places(_REFUSED.sub("?", text)):
            for pointer in [each for each in left if each == place or each.startswith(f"{place}/")]:
                found[pointer] = line
            left.discard(place)
            if not left:
                break
    return found


def _places(text: str) -> Iterator[tuple[str, int]]:
    """The pointer and line of each key and each item of a list."""
    above: list[tuple[str, Iterator[int] | None]] = []
    place: str | None = ""  # of the value that comes next, or None before a key or an item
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


def graphql_lines(text: str, pointers: Collection[str]) -> dict[str, int]:
    from graphql import GraphQLError, parse

    try:
        definitions = parse(text).definitions
    except (GraphQLError, RecursionError):
        return {}
    found = {}
    for pointer in pointers:
        nodes: list[object] = list(definitions)
        for key in keys_of(pointer):
            names = [(node, name) for node in nodes if (name := getattr(node, "name", None))]
            if not (matches := [(node, name) for node, name in names if name.value == key]):
                break
            found[pointer] = matches[0][1].loc.start_token.line
            inner = (
                getattr(node, part, None) for node, _ in matches for part in ("fields", "arguments", "values")
            )
            nodes = [each for members in inner for each in members or ()]
    return found
