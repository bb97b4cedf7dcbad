"""The `write` and `edit` tools."""

import re
from collections.abc import Callable
from typing import Any

from retinue.core.digests import digest
from retinue.core.permissions.effects import Capability, Effect, FileChange, FileVersion
from retinue.core.ports.tools import Action, Output, Passage, ToolContext, ToolError
from retinue.core.wording import counted
from retinue.system.files import current_digest, write_atomically
from retinue.tools import limits
from retinue.tools.definition import built_in, string
from retinue.tools.files.diffs import unified_diff, usual_line_end, with_line_ends_of
from retinue.tools.files.near_misses import near_miss
from retinue.tools.files.read import binary_file_error
from retinue.tools.files.splicing import Splice, spliced
from retinue.tools.text import TextEncoding, decode, printable, with_notes, with_plain_line_ends
from retinue.tools.workspace.opening import read_up_to
from retinue.tools.workspace.ownership import locate_editable
from retinue.tools.workspace.paths import (
    WorkspacePath,
    locate,
    not_found_error,
    require_regular,
    unreadable_error,
)
from retinue.tools.workspace.sensitive import refuse_placeholder


@built_in(
    "write",
    "Create a text file, and its folders, or replace all of one. To change part of a file, use `edit`.",
    required=("path", "content"),
    path=string("The file, relative to the workspace."),
    content=string("The whole text of the file."),
)
def write(arguments: dict[str, Any], context: ToolContext) -> Action:
    given, content = arguments["path"], arguments["content"]
    if given.endswith("/"):
        raise ToolError("not_a_file", f"{given} names a folder. Write a file in it, and it is created.")

    def rewritten(former: str) -> Splice:
        text = content if "\r\n" in content else with_line_ends_of(former, content, usual_line_end(former))
        return Splice(0, len(former), text)

    return _change("write", given, locate_editable(given, context), rewritten, context)


@built_in(
    "edit",
    "Replace one piece of text in a file. `old` must occur exactly once, whitespace included.",
    required=("path", "old", "new"),
    path=string("The file, relative to the workspace."),
    old=string("The exact text to replace, with enough around it to be unique."),
    new=string("The text to put in its place."),
)
def edit(arguments: dict[str, Any], context: ToolContext) -> Action:
    given = arguments["path"]
    old, new = (arguments[name].replace("\r\n", "\n") for name in ("old", "new"))
    if not old:
        raise ToolError("bad_arguments", "`old` is empty. Give the text to replace, or use `write`.")
    if old == new:
        raise ToolError("bad_arguments", "`old` and `new` are the same. Put the changed text in `new`.")
    place = locate_editable(given, context, [Passage(old, _first_difference(old, new))])
    if place.status is None:
        raise not_found_error(place, context)
    # Whether `old` matches reveals content, so an edit needs any approval that reading would need.
    guarded = bool(place.caution) or not context.may_read(place.name)
    needs = (Capability.READ, Capability.WRITE) if guarded else (Capability.WRITE,)
    try:
        return _change(
            "edit", given, place, lambda text: _replace(text, old, new, place.name), context, needs
        )
    except ToolError as error:
        if not guarded:
            raise
        return _failing(Effect("edit", f"edit {place.name}", needs, place.name, caution=place.caution), error)


def _first_difference(old: str, new: str) -> int:
    differences = (index for index, pair in enumerate(zip(old, new, strict=False)) if pair[0] != pair[1])
    return next(differences, min(len(old) - 1, len(new)))


def _failing(effect: Effect, error: ToolError) -> Action:
    """Return an action that raises `error` only after its effect has been allowed."""

    async def perform() -> Output:
        raise error

    return Action(effect, perform, lambda: f"Nothing will change. The agent will be told: {error.message}")


def _change(
    tool: str,
    given: str,
    place: WorkspacePath,
    revise: Callable[[str], Splice],
    context: ToolContext,
    needs: tuple[Capability, ...] = (Capability.WRITE,),
) -> Action:
    """Plan a write that makes the splice that `revise` chooses for a file's text."""
    backup, former, encoding = _load(place)
    before = None if backup is None else digest(backup)
    if before and context.seen.get(place.name, before) != before:
        raise _stale(place)
    splice = revise(printable(former))
    text = former[: splice.start] + splice.text + former[splice.end :]
    refuse_placeholder(place, text, context)
    content = _encode(backup or b"", former, encoding, splice, place)
    change = FileChange(place.name, before, digest(content))

    async def perform() -> Output:
        if locate(given, context).path != place.path or current_digest(place.path) != before:
            raise _stale(place)
        note = _link_note(place) if before else None
        write_atomically(place.path, content, writer=context.run)
        verb = "Edited" if tool == "edit" else "Replaced" if before else "Created"
        return Output(with_notes(f"{verb} {place.name}.", note), seen=FileVersion(place.name, change.after))

    def preview() -> str:
        old, new = (printable(with_plain_line_ends(version)) for version in (former, text))
        if old == new:  # only line ends differ, so show them
            old, new = printable(former), printable(text)
        return unified_diff(place.name, old if before else None, new)

    caution = place.caution if before else None
    effect = Effect(tool, f"{tool} {place.name}", needs, place.name, change=change, caution=caution)
    return Action(effect, perform, preview, backup)


def _load(place: WorkspacePath) -> tuple[bytes | None, str, TextEncoding]:
    if place.status is None:
        return None, "", TextEncoding()
    require_regular(place)
    if place.status.st_size > limits.FILE_BYTES:
        raise _too_large(place)
    try:
        content = read_up_to(place.path, limits.FILE_BYTES)
    except OSError as error:
        raise unreadable_error(place, error) from None
    if not (decoded := decode(content)):
        raise binary_file_error(place)
    return content, *decoded


def _encode(
    content: bytes, former: str, encoding: TextEncoding, splice: Splice, place: WorkspacePath
) -> bytes:
    """Return the file's new bytes. A character that is new to it must be the same in all likely encodings."""

    def unencodable(problem: str) -> ToolError:
        name = encoding.legacy_name or encoding.name.upper()
        advice = "Use an escape or another character."
        return ToolError("unencodable", f"{place.name} is read as {name}, {problem}. {advice}")

    added = set() if splice.text.isascii() else set(splice.text).difference(printable(former))
    for character in sorted(added):
        if not (spelling := _spelling(character, encoding.name)):
            raise unencodable(f"which cannot hold {character!a}")
        if any(_spelling(character, rival) not in (None, spelling) for rival in encoding.rivals):
            raise unencodable(f"but may be in another encoding, which stores {character!a} differently")
    try:
        changed = spliced(content, former, encoding, splice)
    except UnicodeEncodeError as error:  # a copy of the mark that stands for an undecodable byte
        raise unencodable(f"which cannot hold {error.object[error.start]!a}") from None
    if len(changed) > limits.FILE_BYTES:
        raise _too_large(place)
    return changed


def _spelling(character: str, codec: str) -> bytes | None:
    """Return a character's bytes, unless they read as another: EUC-JP stores a yen sign as a backslash."""
    spelling = character.encode(codec, "ignore")
    return spelling if spelling.decode(codec) == character else None


def _link_note(place: WorkspacePath) -> str | None:
    """Say that replacing the file parts it from its other names.

    Writing in place would keep them together, but would also change a package manager's shared store.
    """
    if not (others := place.path.stat().st_nlink - 1):
        return None
    return (
        f"{place.name} was a hard link, and the link is now broken: "
        f"the old text stays under {counted(others, 'other name')}."
    )


def _too_large(place: WorkspacePath) -> ToolError:
    return ToolError("too_large", f"{place.name}: this tool handles at most {limits.FILE_BYTES:,} bytes.")


def _stale(place: WorkspacePath) -> ToolError:
    return ToolError("stale_file", f"{place.name} has changed since you saw it. Read it again, then retry.")


def _replace(text: str, old: str, new: str, name: str) -> Splice:
    plain = with_plain_line_ends(text)
    first = _only_match(plain, old, name)
    start, end = _position_in(text, first), _position_in(text, first + len(old))
    return Splice(start, end, with_line_ends_of(text[start:end], new, usual_line_end(text)))


def _position_in(text: str, position: int) -> int:
    """Map a position in the text with plain line ends to the same position in `text`."""
    for line_end in re.finditer("\r\n", text):
        if line_end.start() >= position:
            break
        position += 1
    return position


def _only_match(text: str, old: str, name: str) -> int:
    """Return the position of `old`, which must occur exactly once."""
    starts = [text.find(old)]
    if starts[0] < 0:
        raise ToolError("no_match", f"`old` does not occur in {name}. {near_miss(text, old)}")
    while len(starts) < limits.NAMED_IN_NOTE and (start := text.find(old, starts[-1] + 1)) >= 0:
        starts.append(start)
    if len(starts) == 1:
        return starts[0]
    count = max(len(starts), text.count(old))
    lines = ", ".join(str(text.count("\n", 0, start) + 1) for start in starts)
    if count > len(starts):
        lines += " and later"
    raise ToolError(
        "many_matches",
        f"`old` occurs {count} times in {name}, at lines {lines}. "
        "Include more of the text around the one that you mean.",
    )
