"""The `git_status` tool."""

from typing import Any

from retinue.core.permissions.effects import Capability, Effect
from retinue.core.ports.tools import Action, Output, ToolContext
from retinue.tools import limits
from retinue.tools.definition import built_in, string
from retinue.tools.git.repository import Repository
from retinue.tools.text import printable_name, with_notes
from retinue.tools.workspace.paths import is_private, locate

_STATUS = ("status", "--porcelain", "-z", "--branch", "--untracked-files=all")


@built_in(
    "git_status",
    "Show the branch and the changed files, like `git status --short`. Column 1 is staged, column 2 is "
    "unstaged, and ?? is untracked.",
    path=string("Only this file or folder."),
)
def git_status(arguments: dict[str, Any], context: ToolContext) -> Action:
    place = locate(arguments.get("path", "."), context)

    async def perform() -> Output:
        repository = await Repository.open(context)
        fields = iter(
            await repository.fields(*_STATUS, repository.submodules, "--", repository.pathspec(place.name))
        )
        branch = printable_name(next(fields))
        lines = []
        for field in fields:
            state, paths = field[:2], [field[3:]]
            if "R" in state or "C" in state:
                paths.insert(0, next(fields))
            names = [repository.name_of(path) for path in paths]
            if not any(is_private(f"{context.root}/{name}", context) for name in names):
                lines.append(f"{state} {' -> '.join(map(printable_name, names))}")
        shown = lines[: limits.STATUS_ENTRIES] or ["No changes."]
        more = f"{len(lines) - len(shown):,} more. Give a `path`." if len(lines) > len(shown) else None
        return Output(with_notes("\n".join([branch, *shown]), more))

    summary = "git status" if place.name == "." else f"git status {place.name}"
    return Action(Effect("git_status", summary, (Capability.READ,), place.name), perform)
