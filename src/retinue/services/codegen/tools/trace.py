"""Traces generated code to its origin. Missing maps are made in memory, and nothing is fetched."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import DecodeError, Struct, json

from retinue.codegen.engine.manifest import Artifacts, GeneratorInfo
from retinue.codegen.generators.registry import OWN_FOLDER, STOCK
from retinue.codegen.runner import limits
from retinue.codegen.runner.maps import Provenance, sidecar_of, trace_content, trace_line
from retinue.codegen.runner.output import MANIFEST
from retinue.codegen.runner.ownership import read_regular, with_plain_line_ends
from retinue.codegen.runner.report import Origin
from retinue.config.repository import ApiSettings
from retinue.core.errors import RetinueError, suggest
from retinue.core.ports.tools import Passage, ToolError
from retinue.services.codegen.tools.access import Access
from retinue.services.codegen.tools.locations import describe_locations
from retinue.system.threads import run_abandonable

Position = tuple[int, int | None]
"""A line and a column. A column of None means the first that is not blank."""


class _RecordedManifest(Struct, frozen=True):
    """The part of the last generation's manifest that tracing needs."""

    generators: list[GeneratorInfo] = []
    mappings: list[Origin] = []


class Tracer:
    """Traces the files of one output folder, which need not belong to an `[apis.*]`."""

    def __init__(self, access: Access, output: Path) -> None:
        self._access = access
        self._output = output
        self.api: ApiSettings | None = None
        with suppress(ToolError):
            for api in access.apis.values():
                folders = [(access.context.root / folder).resolve() for folder in api.folders]
                if output in folders:
                    self.api, self._output = api, folders[0]

    async def trace_file(self, file: Path, position: Position | None) -> str:
        """Describe where a line, or else the whole file, came from, and what to change."""
        found = None
        if position:
            with suppress(RetinueError, IndexError):
                found = await run_abandonable(lambda: trace_line(file, *position))
        fresh = None if found else await self._regenerate()
        return await run_abandonable(lambda: self._describe(file, position, found, fresh))

    async def list_definitions(self, name: str) -> tuple[list[str], set[str]]:
        """Return a line for each definition that is generated from `name`, and all known names."""
        fresh = await self._regenerate()
        return await run_abandonable(lambda: self._list(name, fresh))

    async def _regenerate(self) -> Artifacts | None:
        if self.api:
            with suppress(ToolError):
                return (await self._access.produce(self.api, fetch=False, maps=True))[1].artifacts
        return None

    def _describe(
        self, file: Path, position: Position | None, found: Provenance | None, fresh: Artifacts | None
    ) -> str:
        path, name = os.path.relpath(file, self._output), self._name(file)
        if fresh and path in fresh.files:
            definitions = sidecar_of(fresh, path).definitions
            found = _trace_regenerated(fresh, path, file, position) if position else None
        else:
            definitions = [each for each in self._recorded() if each.path == path]
        if found and position:
            definitions = [found]
            lines = [f"{name}:{position[0]} comes from:"]
        elif definitions:
            unplaced = f"Line {position[0]} has no one place in the schema. " if position else ""
            lines = [f"{unplaced}{name} comes from:"]
        else:
            lines = [f"No place in the schema is known for {name}."]
        places = describe_locations(
            self._access, self.api, [each.pointer for each in definitions[: limits.SHOWN_ITEMS]]
        )
        lines += _listed(
            [
                f"{places.get(each.pointer, 'several places')}, as `{each.definition}` by {each.generator}"
                for each in definitions[: limits.SHOWN_ITEMS]
            ],
            len(definitions),
        )
        return self._access.clean("\n".join([*lines, self._advice(definitions)]))

    def _advice(self, definitions: Sequence[Provenance]) -> str:
        packages = {each.generator: each.package for each in definitions}
        if not packages and self.api:
            packages = {name: "retinue" if name in STOCK else "" for name in self.api.generators}
        ways = [
            f"`retinue generators clone {name}`"
            if package == "retinue"
            else f"{name} in {package or OWN_FOLDER}"
            for name, package in (packages or {"NAME": "retinue"}).items()
        ]
        again = "call `generate`, or have `retinue generate` run" if self.api else "have it generated again"
        return (
            f"To change what it says, change the schema and {again}. "
            f"To change how it is written, the user must change the generator: {' or '.join(ways)}."
        )

    def _list(self, name: str, fresh: Artifacts | None) -> tuple[list[str], set[str]]:
        found = []
        known: set[str] = set()
        if fresh:
            known = {each.item for each in fresh.manifest.mappings}
            for path in sorted({each.path for each in fresh.manifest.mappings if each.item == name}):
                is_current = _content(self._output / path) == fresh.files[path]
                definitions = sidecar_of(fresh, path).definitions
                found += [
                    (each, each.line if is_current else None) for each in definitions if each.item == name
                ]
        if not found:  # The schema is not available, or has changed.
            recorded = self._recorded()
            known |= {each.item for each in recorded}
            found = [(each, None) for each in recorded if each.item == name]
        found = [one for one in found if self._access.may_read(self._name(self._output / one[0].path))]
        places = describe_locations(
            self._access, self.api, [each.pointer for each, _ in found[: limits.SHOWN_ITEMS]]
        )
        rows = [
            f"{self._name(self._output / each.path)}{f':{line}' if line else ''}: `{each.definition}` "
            f"by {each.generator}, from {places.get(each.pointer, 'several places')}"
            for each, line in found[: limits.SHOWN_ITEMS]
        ]
        return _listed(rows, len(found), indent=""), known

    def _recorded(self) -> list[Provenance]:
        try:
            record = json.decode(read_regular(f"{self._output}/{MANIFEST}") or b"{}", type=_RecordedManifest)
        except (OSError, DecodeError, UnicodeError, RecursionError):
            return []
        packages = {each.name: each.package for each in record.generators}
        return [
            Provenance(
                each.path,
                None,
                each.definition,
                each.generator,
                "",
                packages.get(each.generator, ""),
                each.source,
                each.item,
                each.variant,
            )
            for each in record.mappings
        ]

    def _name(self, file: Path) -> str:
        return os.path.relpath(file, self._access.root)


async def trace_model(access: Access, name: str) -> str:
    rows: list[str] = []
    known: set[str] = set()
    for api in access.apis.values():
        found, names = await Tracer(access, (access.context.root / api.output).resolve()).list_definitions(
            name
        )
        rows += found
        known |= names
    if not rows:
        hint = suggest(name, known - {name}) if known - {name} else "Call `generate` to see why."
        raise ToolError(
            "no_model",
            access.clean(f"Nothing is generated from {name!a}. {hint[: limits.SHOWN_CHARACTERS]}"),
        )
    return access.clean("\n".join(rows))


def position_of(passages: Sequence[Passage], file: Path) -> Position | None:
    """Return the position of the first passage that occurs exactly once in the file."""
    text = _content(file).decode(errors="replace")
    for passage in passages:
        if passage.text.strip() and text.count(passage.text) == 1:
            before = text[: text.index(passage.text) + passage.offset]
            lead = before.rpartition("\n")[2]
            return before.count("\n") + 1, len(lead) + 1 if lead.strip() else None
    return None


def _trace_regenerated(fresh: Artifacts, path: str, file: Path, position: Position) -> Provenance | None:
    """Trace a line in freshly generated code.

    If a formatter or a newer schema makes the file differ, the line is found by its text.
    """
    line, column = position
    on_disk, content = _content(file), fresh.files[path]
    if on_disk != content:
        wanted = b"".join(on_disk.splitlines()[line - 1 : line]).strip()
        numbers = [number for number, text in enumerate(content.splitlines(), 1) if text.strip() == wanted]
        if len(numbers) != 1:
            return None
        line, column = numbers[0], None
    try:
        return trace_content(sidecar_of(fresh, path), content, file, line, column)
    except RetinueError:
        return None


def _content(file: Path) -> bytes:
    return with_plain_line_ends(read_regular(str(file)) or b"")


def _listed(rows: list[str], total: int, indent: str = "  ") -> list[str]:
    rest = [f"and {total - len(rows):,} more"] if total > len(rows) else []
    return [indent + row for row in dict.fromkeys(rows + rest)]
