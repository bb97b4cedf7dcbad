"""The `grep` tool."""

import marshal
from typing import Any

from retinue.core.limits import RESULT_BYTES
from retinue.core.permissions.effects import Capability, Effect
from retinue.core.ports.tools import Action, Output, ToolContext, ToolError
from retinue.tools import limits
from retinue.tools.definition import boolean, built_in, integer, string
from retinue.tools.text import with_notes
from retinue.tools.workspace.paths import WorkspacePath, locate_existing, require_regular
from retinue.tools.workspace.sensitive import is_withheld, withheld_note
from retinue.tools.workspace.walk import Walk, name_filter


@built_in(
    "grep",
    "Search inside files. Gives each matching line as path:line:text. Skips what git ignores.",
    required=("pattern",),
    pattern=string("A word or regular expression.", minLength=1, maxLength=limits.PATTERN_CHARACTERS),
    path=string("A file or folder. Default: the whole workspace."),
    glob=string("Only files named like this, such as *.py.", maxLength=limits.GLOB_CHARACTERS),
    ignore_case=boolean("Default: false."),
    context=integer("Lines to show around each match.", maximum=limits.GREP_CONTEXT_LINES),
)
def grep(arguments: dict[str, Any], context: ToolContext) -> Action:
    place = locate_existing(arguments.get("path", "."), context)
    if not place.is_folder:
        require_regular(place)
    query = (arguments["pattern"], arguments.get("ignore_case", False), int(arguments.get("context", 0)))

    async def perform() -> Output:
        from retinue.system.interpreter import python_command
        from retinue.system.processes import capture

        names, notes = await _files(place, arguments.get("glob"), context)
        result = await capture(
            python_command("retinue.tools.files.matcher"),
            cwd=place.root,
            environment=context.environment,
            mark=context.run,
            seconds=limits.GREP_SECONDS,
            limit=RESULT_BYTES,
            feed=marshal.dumps((*query, names)),
            interleave=False,
        )
        if result.status:
            cause = result.errors.text().strip().rpartition("\n")[2] or f"status {result.status}"
            raise ToolError("search_failed", f"The search failed ({cause}). Try a simpler pattern.")
        lines = result.output.text().split("\n")
        found = "\n".join(line for line in lines if line and line[0] != "\0")
        notes += [line[1:] for line in lines if line.startswith("\0")]
        if result.status is None:
            late = f"Stopped after {limits.GREP_SECONDS:g} s. Simplify the pattern, or narrow the `path`."
            return Output(with_notes(found, *notes, late), error="timeout")
        return Output(with_notes(found or "No matches.", *notes))

    summary = f"grep {arguments['pattern']!r} {place.name}"
    caution = None if place.is_folder else place.caution
    return Action(Effect("grep", summary, (Capability.READ,), place.name, caution=caution), perform)


async def _files(
    place: WorkspacePath, glob: str | None, context: ToolContext
) -> tuple[list[str], list[str | None]]:
    """Return the files to search, and notes on the rest.

    Withheld files are never opened, so a note cannot reveal anything of their contents.
    """
    if not place.is_folder:
        return [place.name], []
    wanted = name_filter(glob, place.name) if glob else None
    walk = Walk(place, context)
    names: list[str] = []
    withheld: list[str] = []
    async for name, entry in walk.entries():
        if entry.is_file(follow_symlinks=False) and (not wanted or wanted(name)):
            if is_withheld(name, context):
                withheld.append(name)
            else:
                names.append(name)
    nothing = None if names or withheld else "There was no file to search. Check `path` and `glob`."
    return sorted(names), [withheld_note(withheld), nothing, *walk.notes()]
