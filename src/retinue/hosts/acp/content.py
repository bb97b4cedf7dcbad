"""Converts the editor's prompts to text, and Retinue's calls to content for the editor."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, TypeAlias
from urllib.parse import unquote

from acp import schema

from retinue.core.digests import digest
from retinue.core.errors import UsageError
from retinue.core.limits import MIB
from retinue.core.permissions.approvals import Approval
from retinue.core.permissions.effects import Capability, Effect
from retinue.core.runs.events import CallStarted
from retinue.services.context.app import AppContext
from retinue.services.history import queries
from retinue.system.terminal import visible
from retinue.tools.text import decode, printable

DIFF_BYTES = 1 * MIB
"""The largest side of a finished edit's diff. For a larger file, the editor shows the call's result."""

CallContent: TypeAlias = (
    schema.ContentToolCallContent
    | schema.FileEditToolCallContent
    | schema.TerminalToolCallContent
    | schema.ToolCallContentSession
)
_Kind: TypeAlias = Literal["execute", "edit", "fetch", "read", "other"]

# A call's kind is that of its first capability here, so a client that approves reads approves no more.
_KINDS: dict[Capability, _Kind] = {
    Capability.EXEC: "execute",
    Capability.EXTERNAL: "other",
    Capability.DELEGATE: "other",
    Capability.WRITE: "edit",
    Capability.NETWORK: "fetch",
    Capability.READ: "read",
}


def prompt_of(blocks: Sequence[object], root: Path) -> str:
    """Join the blocks into a prompt, quoting embedded text.

    A link becomes a path, which the agent reads under its policy.
    """
    parts = []
    for block in blocks:
        match block:
            case schema.TextContentBlock(text=text):
                parts.append(text)
            case schema.ResourceContentBlock(uri=uri):
                parts.append(f"`{_reference(uri, root)}`")
            case schema.EmbeddedResourceContentBlock(resource=schema.TextResourceContents() as resource):
                parts.append(f"`{_reference(resource.uri, root)}`:\n{_fenced(resource.text)}")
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
    """Return the text as a code block, since editors would otherwise read it as Markdown."""
    return [schema.ContentToolCallContent(content=text_block(_fenced(visible(text))))] if text else []


def approval_content(approval: Approval, root: Path) -> list[CallContent]:
    """Return what a person needs to see to decide on a call: its cautions, and its diff or preview."""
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


def diff_content(app: AppContext, intent: CallStarted) -> list[CallContent]:
    """Return the whole file before and after an edit, unless it has changed since or is too large."""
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
    is_backup_missing = before is None and change.before is not None
    if is_backup_missing or digest(after) != change.after or len(before or b"") > DIFF_BYTES:
        return []
    old, new = decode(before or b""), decode(after)
    if not (old and new):
        return []
    old_text = None if before is None else app.secrets.hide(printable(old[0]))
    new_text = app.secrets.hide(printable(new[0]))
    return [schema.FileEditToolCallContent(path=str(path), old_text=old_text, new_text=new_text)]


def _side(hunk: str, sign: str) -> str:
    """Return the old (`-`) or new (`+`) text of a hunk."""
    lines = re.findall(rf"^[ {sign}](.*\n)(\\ )?", hunk, re.M)
    return "".join(line[:-1] if has_no_newline else line for line, has_no_newline in lines)


def _reference(uri: str, root: Path) -> str:
    """Return a workspace file's URI as a relative path, with any `#L1:5`. Other URIs are unchanged."""
    address, mark, lines = uri.partition("#")
    name = unquote(address.removeprefix("file://"))
    if not address.startswith("file:///") or "\0" in name:
        return uri
    path = Path(os.path.realpath(Path(name).parent), Path(name).name)
    return f"{path.relative_to(root)}{mark}{lines}" if path.is_relative_to(root) else uri


def _fenced(text: str) -> str:
    fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", text))])
    return "\n".join([fence, text.removesuffix("\n"), fence])
