"""Prompts from the editor's terms, and calls in them."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, TypeAlias
from urllib.parse import unquote

from acp import schema

from retinue.core.digests import digest
from retinue.core.errors import UsageError
from retinue.core.permissions.approvals import Approval
from retinue.core.permissions.effects import Capability, Effect
from retinue.core.runs.events import CallStarted
from retinue.hosts.acp.limits import DIFF_BYTES
from retinue.services.context.app import AppContext
from retinue.services.history import queries
from retinue.system.terminal import visible
from retinue.tools.text import decode

CallContent: TypeAlias = (
    schema.ContentToolCallContent
    | schema.FileEditToolCallContent
    | schema.TerminalToolCallContent
    | schema.ToolCallContentSession
)
_Kind: TypeAlias = Literal["execute", "edit", "fetch", "read", "other"]

# The first that a call needs decides, so that a client which approves reads approves nothing more.
_KINDS: dict[Capability, _Kind] = {
    Capability.EXEC: "execute",
    Capability.EXTERNAL: "other",
    Capability.DELEGATE: "other",
    Capability.WRITE: "edit",
    Capability.NETWORK: "fetch",
    Capability.READ: "read",
}


def prompt_of(blocks: Sequence[object], root: Path) -> str:
    """A link becomes a path for the agent to read, under its policy. Embedded text is quoted."""
    parts = []
    for block in blocks:
        match block:
            case schema.TextContentBlock(text=text):
                parts.append(text)
            case schema.ResourceContentBlock(uri=uri):
                parts.append(f"`{_place(uri, root)}`")
            case schema.EmbeddedResourceContentBlock(resource=schema.TextResourceContents() as resource):
                parts.append(f"`{_place(resource.uri, root)}`:\n{_fenced(resource.text)}")
            case _:
                message = "The prompt holds an image, a sound or a binary file, and agents take only text."
                raise UsageError("bad_prompt", message, "Send it again without that.")
    return "\n".join(parts)


def text_block(text: str) -> schema.TextContentBlock:
    return schema.TextContentBlock(text=text)


def kind_of(effect: Effect) -> _Kind:
    return next((kind for capability, kind in _KINDS.items() if capability in effect.capabilities), "other")


def locations_of(effect: Effect, root: Path) -> list[schema.ToolCallLocation] | None:
    return [schema.ToolCallLocation(path=str(root / effect.path))] if effect.path else None


def quoted(text: str) -> list[CallContent]:
    """Editors read text as Markdown, and a call's text must stay as it is."""
    return [schema.ContentToolCallContent(content=text_block(_fenced(visible(text))))] if text else []


def proposal(approval: Approval, root: Path) -> list[CallContent]:
    """What a person needs to decide."""
    effect, preview = approval.effect, approval.preview
    caution = quoted(f"Caution: {effect.caution}") if effect.caution else []
    caution += quoted(effect.unconfined or "")
    hunks = re.split(r"^@@ .*\n", preview, flags=re.M)[1:]
    if not (effect.change and hunks):
        return caution + quoted(preview)
    path, exists = str(root / effect.change.path), effect.change.before is not None
    return caution + [
        schema.FileEditToolCallContent(
            path=path, old_text=_side(hunk, "-") if exists else None, new_text=_side(hunk, "+")
        )
        for hunk in hunks
    ]


def change_made(app: AppContext, intent: CallStarted) -> list[CallContent]:
    """The whole file before and after. Nothing if it has changed again since, or is too large."""
    if not (change := intent.effect.change):
        return []
    path = app.workspace.root / change.path
    try:
        if not path.is_file() or path.stat().st_size > DIFF_BYTES:
            return []
        after = path.read_bytes()
    except OSError:
        return []
    before = queries.artifact(app, intent.backup) if intent.backup else None
    lost = before is None and change.before is not None
    if lost or digest(after) != change.after or len(before or b"") > DIFF_BYTES:
        return []
    if not (old := decode(before or b"")) or not (new := decode(after)):
        return []
    old_text = None if before is None else app.secrets.hide(old[0])
    return [
        schema.FileEditToolCallContent(path=str(path), old_text=old_text, new_text=app.secrets.hide(new[0]))
    ]


def _side(hunk: str, sign: str) -> str:
    lines = re.findall(rf"^[ {sign}](.*\n)(\\ )?", hunk, re.M)
    return "".join(line[:-1] if unended else line for line, unended in lines)


def _place(uri: str, root: Path) -> str:
    """A file of the workspace as the tools name it, with any `#L1:5`. Anything else stays as it is."""
    address, mark, lines = uri.partition("#")
    name = unquote(address.removeprefix("file://"))
    if not address.startswith("file:///") or "\0" in name:
        return uri
    path = Path(os.path.realpath(Path(name).parent), Path(name).name)
    return f"{path.relative_to(root)}{mark}{lines}" if path.is_relative_to(root) else uri


def _fenced(text: str) -> str:
    fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", text))])
    return "\n".join([fence, text.removesuffix("\n"), fence])
