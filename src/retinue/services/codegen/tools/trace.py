"""Where generated code came from. Maps that are missing are made in memory, and nothing is fetched."""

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
from retinue.services.codegen.tools.locations import located
from retinue.system.threads import run_abandonable

Position = tuple[int, int | None]
"""A line, and a column or else the first that is not blank."""


class _Record(Struct, frozen=True):
    """Of the manifest that the last generation left."""

    generators: list[GeneratorInfo] = []
    mappings: list[Origin] = []


class Tracer:
    """For one output folder, which need not be that of an `[apis.*]`."""

    def __init__(self, access: Access, output: Path) -> None:
        self._access, self._output = access, output
        self.api: ApiSettings | None = None
        with suppress(ToolError):
            apis = access.apis.values()
            self.api = next(
                (api for api in apis if (access.context.root / api.output).resolve() == output), None
            )

    async def of_file(self, file: Path, position: Position | None) -> str:
        """Where the line came from, or else the file, and what to change."""
        found = None
        if position:
            with suppress(RetinueError, IndexError):
                found = await run_abandonable(lambda: trace_line(file, *position))
        fresh = None if found else await self._regenerate()
        return await run_abandonable(lambda: self._describe(file, position, found, fresh))

    async def of_model(self, name: str) -> tuple[list[str], set[str]]:
        """A line for each definition, and the names that there are."""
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
        path, name = file.relative_to(self._output).as_posix(), self._name(file)
        if fresh and path in fresh.files:
            definitions = sidecar_of(fresh, path).definitions
            found = position and _trace_afresh(fresh, path, file, position)
        else:
            definitions = [each for each in self._recorded() if each.path == path]
        if found and position:
            definitions, lines = [found], [f"{name}:{position[0]} comes from:"]
        elif definitions:
            unplaced = f"Line {position[0]} has no one place in the schema. " if position else ""
            lines = [f"{unplaced}{name} comes from:"]
        else:
            lines = [f"No place in the schema is known for {name}."]
        places = located(self._access, self.api, [each.pointer for each in definitions[: limits.SHOWN_ITEMS]])
        lines += _listed(
            [
                f"{places.get(each.pointer, 'several places')}, as `{each.definition}` by {each.generator}"
                for each in definitions[: limits.SHOWN_ITEMS]
            ],
            len(definitions),
        )
        return self._access.tidied("\n".join([*lines, self._advice(definitions)]))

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
        found, known = [], set[str]()
        if fresh:
            known = {each.item for each in fresh.manifest.mappings}
            for path in sorted({each.path for each in fresh.manifest.mappings if each.item == name}):
                is_current = _content(self._output / path) == fresh.files[path]
                definitions = sidecar_of(fresh, path).definitions
                found += [(each, is_current and each.line) for each in definitions if each.item == name]
        if not found:  # the schema cannot be had, or has moved on
            recorded = self._recorded()
            known |= {each.item for each in recorded}
            found = [(each, None) for each in recorded if each.item == name]
        found = [(each, line) for each, line in found if self._access.may_read(str(self._output / each.path))]
        places = located(self._access, self.api, [each.pointer for each, _ in found[: limits.SHOWN_ITEMS]])
        rows = [
            f"{self._name(self._output / each.path)}{f':{line}' if line else ''}: `{each.definition}` "
            f"by {each.generator}, from {places.get(each.pointer, 'several places')}"
            for each, line in found[: limits.SHOWN_ITEMS]
        ]
        return _listed(rows, len(found), indent=""), known

    def _recorded(self) -> list[Provenance]:
        try:
            record = json.decode(read_regular(f"{self._output}/{MANIFEST}") or b"{}", type=_Record)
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
    rows, known = list[str](), set[str]()
    for api in access.apis.values():
        found, names = await Tracer(access, (access.context.root / api.output).resolve()).of_model(name)
        rows, known = rows + found, known | names
    if not rows:
        hint = suggest(name, known - {name}) if known - {name} else "Call `generate` to see why."
        raise ToolError(
            "no_model",
            access.tidied(f"Nothing is generated from {name!a}. {hint[: limits.SHOWN_CHARACTERS]}"),
        )
    return access.tidied("\n".join(rows))


def position_of(passages: Sequence[Passage], file: Path) -> Position | None:
    """Of the first passage that occurs exactly once."""
    text = _content(file).decode(errors="replace")
    for passage in passages:
        if passage.text.strip() and text.count(passage.text) == 1:
            before = text[: text.index(passage.text) + passage.offset]
            lead = before.rpartition("\n")[2]
            return before.count("\n") + 1, len(lead) + 1 if lead.strip() else None
    return None


def _trace_afresh(fresh: Artifacts, path: str, file: Path, position: Position) -> Provenance | None:
    """Where a formatter or a newer schema makes the file differ, the line is sought by its text."""
    (line, column), present, content = position, _content(file), fresh.files[path]
    if present != content:
        wanted = b"".join(present.splitlines()[line - 1 : line]).strip()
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
    rest = [f"and {total - len(rows):,} more"] * (total > len(rows))
    return [indent + row for row in dict.fromkeys(rows + rest)]
