"""Provenance maps: a sidecar for each file from its bytes to the document, and one index the other way."""

import os
import re
from bisect import bisect_right
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

from msgspec import DecodeError, Struct, json
from msgspec.structs import replace

from retinue.codegen.engine.manifest import Artifacts, Span
from retinue.codegen.runner import limits
from retinue.codegen.runner.output import MAPS
from retinue.codegen.runner.ownership import OWNED, Owned, ejected_paths, fingerprint, with_plain_line_ends
from retinue.core.errors import ConflictError, NotFoundError

T = TypeVar("T")

_INDEX = f"{MAPS}/index.json"
_REGENERATE_HINT = "Run `retinue generate` again with --maps."


class Provenance(Struct, frozen=True):
    """A generated definition, and the generator and the location in the document that it came from."""

    path: str
    line: int | None
    """The line number, or None if a formatter has moved the lines."""
    definition: str
    generator: str
    version: str
    package: str
    pointer: str
    item: str
    variant: str


class Sidecar(Struct, frozen=True):
    """The map of one generated file."""

    digest: str
    definitions: list[Provenance]
    spans: list[Span] | None
    """The spans, whose `mapping` is an index into `definitions`. It is None for a reformatted file."""


class MapIndex(Struct, frozen=True):
    """The hash of each mapped file, and the definitions that came from each model or operation."""

    files: dict[str, str]
    items: dict[str, list[Provenance]]


def build_maps(artifacts: Artifacts, reformatted: set[str], prefix: str = "") -> dict[str, bytes]:
    """Return the contents of the map files, by path below the folder whose files have this prefix."""
    generators = {info.name: (info.version, info.package) for info in artifacts.manifest.generators}
    numbers: dict[str, list[int]] = {}
    for number, mapping in enumerate(artifacts.manifest.mappings):
        numbers.setdefault(mapping.path, []).append(number)
    index, maps = MapIndex({}, {}), {}
    for path, content in artifacts.files.items():
        below = path.removeprefix(prefix)
        spans = [] if path in reformatted else artifacts.spans.get(path, [])
        line_ends = [found.end() for found in re.finditer(b"\n", content)]
        starts = {span.mapping: span.start for span in sorted(spans, key=lambda span: -span.start)}
        local = {number: place for place, number in enumerate(numbers.get(path, ()))}
        definitions = []
        for number in local:
            mapping = artifacts.manifest.mappings[number]
            line = bisect_right(line_ends, starts[number]) + 1 if number in starts else None
            made_by = (mapping.generator, *generators.get(mapping.generator, ("", "")))
            origin = (mapping.source, mapping.item, mapping.variant)
            definitions.append(Provenance(below, line, mapping.definition, *made_by, *origin))
            index.items.setdefault(mapping.item, []).append(definitions[-1])
        own = [Span(s.start, s.end, s.source, local[s.mapping]) for s in spans if s.mapping in local]
        index.files[below] = fingerprint(content)
        sidecar = Sidecar(index.files[below], definitions, None if path in reformatted else own)
        maps[_sidecar(below)] = json.encode(sidecar)
    return maps | {_INDEX: json.encode(index)}


def trace_line(file: Path, line: int, column: int | None = None) -> Provenance:
    """Return the origin of the innermost span at a column, or at the line's first non-blank character."""
    if not file.is_file():
        raise NotFoundError("file_not_found", f"There is no file {file}.")
    real = file.resolve()
    root = next((folder for folder in real.parents if (folder / OWNED).is_file()), None)
    path = real.relative_to(root).as_posix() if root else ""
    if not root or path not in _load(root, OWNED, Owned).files:
        raise NotFoundError("map_not_found", f"{file} is not a generated file.")
    sidecar = _load(root, _sidecar(path), Sidecar)
    content = with_plain_line_ends(file.read_bytes())
    return trace_content(sidecar, content, file, line, column)


def sidecar_of(artifacts: Artifacts, path: str) -> Sidecar:
    """Return the map of one generated file, without writing anything."""
    alone = replace(artifacts, files={path: artifacts.files[path]})
    return json.decode(build_maps(alone, set())[_sidecar(path)], type=Sidecar)


def trace_content(sidecar: Sidecar, content: bytes, file: Path, line: int, column: int | None) -> Provenance:
    """Trace a line as `trace_line` does, given the file's map and its content."""
    if sidecar.digest != fingerprint(content):
        raise ConflictError("stale_maps", f"{file} has changed since its map was made.", _REGENERATE_HINT)
    if sidecar.spans is None:
        hint = "Use `retinue trace --model`, or generate with --maps --no-format."
        raise NotFoundError(
            "map_not_found", f"A formatter moved the lines of {file}, so they have no map.", hint
        )
    lines = content.splitlines(keepends=True)
    if not 1 <= line <= len(lines):
        raise NotFoundError("line_not_found", f"{file} has lines 1 to {len(lines)}.")
    text, start = lines[line - 1], sum(map(len, lines[: line - 1]))
    lead = text.decode(errors="replace")[: column - 1].encode() if column else b""
    point = start + min(len(lead) if column else len(text) - len(text.lstrip()), len(text) - 1)
    near = [span for span in sidecar.spans if span.start < start + len(text) and span.end > point]
    if not near:
        hint = "It is blank, or belongs to the file as a whole, as imports do."
        raise NotFoundError("span_not_found", f"{file}:{line} comes from no one place in the schema.", hint)
    span = min(near, key=lambda span: (max(span.start, point), span.end - span.start))
    return replace(sidecar.definitions[span.mapping], path=str(file), line=line, pointer=span.source)


def trace_item(roots: list[Path], name: str) -> list[Provenance]:
    """Return every definition that came from the model or operation `name`."""
    found, known = [], set[str]()
    for root in roots:
        index = _index(root)
        known |= index.items.keys()
        if index.files != _load(root, OWNED, Owned).files:
            raise ConflictError(
                "stale_maps", f"{root} was generated again after its maps were made.", _REGENERATE_HINT
            )
        for each in index.items.get(name, ()):
            file = root / each.path
            if not file.is_file() or fingerprint(file.read_bytes()) != index.files.get(each.path):
                raise ConflictError(
                    "stale_maps", f"{file} has changed since its map was made.", _REGENERATE_HINT
                )
            found.append(replace(each, path=os.path.relpath(file)))
    if not found:
        from difflib import get_close_matches

        hints = [f"Did you mean `{nearest}`?" for nearest in get_close_matches(name, known, n=1)]
        raise NotFoundError("model_not_found", f"Nothing was generated from `{name}`.", *hints)
    return found


def stale_maps(root: Path) -> str | None:
    """Return the reason why an output's maps no longer match its files, or None if they match."""
    try:
        mapped, owned = _index(root).files, _load(root, OWNED, Owned).files
    except (NotFoundError, ConflictError) as error:
        return error.message
    if mapped != owned:
        return f"{root} was generated again after its maps were made."
    for file, made in ((root / path, made) for path, made in mapped.items()):
        if not file.is_file() or fingerprint(file.read_bytes()) != made:
            return f"{file} has changed since its map was made."
    return None


def mapped_outputs(top: Path) -> Iterator[Path]:
    """Yield the output folders at or below `top` that have maps, the nearest first."""
    folders = deque([top])
    for _ in range(limits.SEARCHED_FOLDERS):
        if not folders:
            return
        folder = folders.popleft()
        if os.path.isfile(folder / _INDEX):
            yield folder
        elif os.access(folder, os.R_OK | os.X_OK):
            inner = [entry.name for entry in os.scandir(folder) if entry.is_dir(follow_symlinks=False)]
            folders += [folder / name for name in sorted(inner) if name[0] != "." and name != "node_modules"]


def _index(root: Path) -> MapIndex:
    """Return a folder's index, without the files that are ejected."""
    index, ejected = _load(root, _INDEX, MapIndex), ejected_paths(str(root))
    return MapIndex(
        {path: digest for path, digest in index.files.items() if path not in ejected},
        {name: [one for one in found if one.path not in ejected] for name, found in index.items.items()},
    )


def _sidecar(path: str) -> str:
    return f"{MAPS}/files/{path}.json"


def _load(root: Path, name: str, record_type: type[T]) -> T:
    if not (root / name).is_file():
        raise NotFoundError("map_not_found", f"There are no maps for that in {root}.", _REGENERATE_HINT)
    try:
        return json.decode((root / name).read_bytes(), type=record_type)
    except (DecodeError, UnicodeError) as error:
        raise ConflictError("stale_maps", f"{root / name} is damaged.", _REGENERATE_HINT) from error
