"""Finds the file and the line of a location in a schema."""

import os
import re
from collections.abc import Collection, Iterable
from contextlib import suppress

from retinue.codegen.document.graphql import EXTENSIONS
from retinue.codegen.document.load.text import UnreadableTextError, as_text
from retinue.codegen.runner.errors import UnavailableError
from retinue.codegen.runner.gather import graphql_files
from retinue.codegen.runner.places import is_url, public_name
from retinue.config.repository import ApiSettings
from retinue.services.codegen.schema_lines import data_extents, graphql_extents
from retinue.services.codegen.tools.access import Access
from retinue.tools import limits
from retinue.tools.workspace.opening import read_up_to


def describe_locations(access: Access, api: ApiSettings | None, locations: Iterable[str]) -> dict[str, str]:
    """Describe each location as `FILE:LINE (POINTER)`, leaving out the parts that are not known."""
    wanted = set(filter(None, locations))
    if api is None:
        return {location: location for location in wanted}
    by_file: dict[str, dict[str, str]] = {}
    # The place of a user's GraphQL operation is a file and a line already.
    described = {location: location for location in wanted if re.fullmatch(r"[^/#][^#]*:\d+:\d+", location)}
    for location in wanted - described.keys():
        name, _, pointer = ("", "", location) if location.startswith("/") else location.partition("#")
        by_file.setdefault(name, {})[location] = pointer
    for name, pointers in by_file.items():
        file = _file_of(access, api, name)
        lines = _lines_in(access, file, pointers.values())
        for location, pointer in pointers.items():
            line = f":{lines[pointer]}" if pointer in lines else ""
            described[location] = f"{file}{line} ({pointer})" if pointer else file
    return described


def _file_of(access: Access, api: ApiSettings, name: str) -> str:
    if is_url(name) or is_url(api.location):
        return public_name(name or api.location)
    source, files = os.path.join(access.root, api.location), {}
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
    except (OSError, UnreadableTextError):
        return {}
    extents = (graphql_extents if file.lower().endswith(EXTENSIONS) else data_extents)(text, pointers)
    return {pointer: first for pointer, (first, _) in extents.items()}
