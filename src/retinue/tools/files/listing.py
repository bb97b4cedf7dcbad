"""The `list` tool."""

from typing import Any

from retinue.core.permissions.effects import Capability, Effect
from retinue.core.ports.tools import Action, Output, ToolContext
from retinue.tools import limits
from retinue.tools.definition import built_in, integer, string
from retinue.tools.text import printable_name, with_notes
from retinue.tools.workspace.paths import locate_existing
from retinue.tools.workspace.walk import Walk, name_filter


@built_in(
    "list",
    "List the files and folders in the workspace, or in one of its folders. Skips what git ignores.",
    path=string("A folder. Default: the whole workspace."),
    glob=string("Only names like this, at any depth, such as *.py.", maxLength=limits.GLOB_CHARACTERS),
    depth=integer(f"How many levels. Default: {limits.LIST_DEPTH}."),
)
def list_files(arguments: dict[str, Any], context: ToolContext) -> Action:
    place = locate_existing(arguments.get("path", "."), context)
    glob = arguments.get("glob")
    wanted = name_filter(glob, place.name) if glob else None
    depth = int(arguments.get("depth", 0)) or (None if glob else limits.LIST_DEPTH)

    async def perform() -> Output:
        if not place.is_folder:
            return Output(printable_name(place.name))
        walk = Walk(place, context)
        lines: list[str] = []
        room = limits.PAGE_BYTES
        more = None
        async for name, entry in walk.entries(depth):
            if wanted and not wanted(name):
                continue
            line = printable_name(name)
            if entry.is_symlink():
                line += " (symlink)"
            elif entry.is_dir():
                line += "/"
            room -= len(line.encode()) + 1
            if len(lines) == limits.LIST_ENTRIES or room < 0:
                more = f"Only the {len(lines)} entries nearest the top. Give a `path` or `glob` for others."
                break
            lines.append(line)
            if not glob and entry.is_dir(follow_symlinks=False) and _level(name, place.name) == depth:
                more = f"Folders {depth} deep are not opened. List one to see inside."
        nothing = "Nothing matches." if glob else "Nothing to list." if walk.ignored else "Empty folder."
        ignored = f"{walk.ignored:,} ignored by .gitignore." if walk.ignored and not lines else None
        return Output(with_notes("\n".join(sorted(lines)) or nothing, more, ignored, *walk.notes()))

    summary = f"list {place.name}" + (f" {glob}" if glob else "")
    return Action(Effect("list", summary, (Capability.READ,), place.name), perform)


def _level(name: str, folder: str) -> int:
    return name.removeprefix(f"{folder}/").count("/") + 1
