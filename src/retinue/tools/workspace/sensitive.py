"""Leaving secret files out of a tool's results."""

from retinue.core.permissions.secret_files import is_secret
from retinue.core.ports.tools import ToolContext, ToolError
from retinue.tools.text import list_names
from retinue.tools.workspace.paths import WorkspacePath


def is_withheld(path: str, context: ToolContext) -> bool:
    """Return whether a tool that covers many files must leave this one out."""
    return is_secret(path) or not context.may_read(path)


def withheld_note(paths: list[str]) -> str | None:
    return f"Left out, since reading them needs approval: {list_names(paths)}." if paths else None


def refuse_placeholder(place: WorkspacePath, text: str, context: ToolContext) -> None:
    """Refuse to write a secret file with the placeholder that the model saw, which would lose the value."""
    if place.caution and (mask := context.hidden_in(text)):
        message = f"Not changed: {mask} only stands for a secret. Edit the other lines, and leave that one."
        raise ToolError("hidden_value", message)
