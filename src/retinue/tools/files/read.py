"""The `read` tool."""

import io
from typing import Any, TextIO

from retinue.core.digests import digest
from retinue.core.permissions.effects import Capability, Effect, FileVersion
from retinue.core.ports.tools import Action, Output, ToolContext, ToolError
from retinue.core.wording import counted
from retinue.tools import limits
from retinue.tools.definition import built_in, integer, string
from retinue.tools.text import TextEncoding, clip, decode, printable, sniff, with_notes, with_plain_line_ends
from retinue.tools.workspace.deadline import Deadline
from retinue.tools.workspace.opening import open_regular
from retinue.tools.workspace.paths import WorkspacePath, locate_existing, require_regular, unreadable_error


@built_in(
    "read",
    "Read a text file. A long file comes in parts, and each part says how to get the next.",
    required=("path",),
    path=string("The file, relative to the workspace."),
    offset=integer("The line to start at. Default: 1."),
    limit=integer("How many lines. Default: as many as fit."),
    column=integer("Only to continue a very long line."),
)
def read(arguments: dict[str, Any], context: ToolContext) -> Action:
    place = locate_existing(arguments["path"], context)
    require_regular(place)
    offset, column = int(arguments.get("offset") or 1), int(arguments.get("column") or 1)
    limit = int(arguments.get("limit") or limits.READ_LINES)

    async def perform() -> Output:
        try:
            with open_regular(place.path) as file:
                if place.status and place.status.st_size > limits.FILE_BYTES:
                    stream, encoding = _streamed(place, file)
                    part = await _part(stream, offset, column, limit, total=None)
                    return Output(with_notes(part, _encoding_note(encoding)))
                content = file.read()
        except OSError as error:
            raise unreadable_error(place, error) from None
        if not (decoded := decode(content)):
            raise binary_file_error(place)
        text = with_plain_line_ends(decoded[0])
        total = text.count("\n") + (not text.endswith("\n"))
        part = await _part(io.StringIO(text), offset, column, limit, total) if text else "[Empty file.]"
        return Output(
            with_notes(part, _encoding_note(decoded[1])), seen=FileVersion(place.name, digest(content))
        )

    effect = Effect("read", f"read {place.name}", (Capability.READ,), place.name, caution=place.caution)
    return Action(effect, perform)


def binary_file_error(place: WorkspacePath) -> ToolError:
    return ToolError("binary_file", f"{place.name} is a binary file. This tool handles only text.")


def _encoding_note(encoding: TextEncoding) -> str | None:
    if encoding.name == "ascii":
        return "Not UTF-8, and no other encoding fits. Each byte outside ASCII is shown as \ufffd."
    if not encoding.legacy_name:
        return None
    return f"Not UTF-8. Read as {encoding.legacy_name}, which is a guess from the file's bytes."


def _streamed(place: WorkspacePath, file: io.BufferedReader) -> tuple[TextIO, TextEncoding]:
    start = file.read(limits.SNIFF_BYTES)
    if not (encoding := sniff(start.rpartition(b"\n")[0] or start)):
        raise binary_file_error(place)
    file.seek(len(encoding.mark))
    return io.TextIOWrapper(file, encoding.name, errors="replace"), encoding


async def _part(stream: TextIO, offset: int, column: int, limit: int, total: int | None) -> str:
    """Return up to `limit` lines from a position, with a note on how to continue."""
    await _seek(stream, offset, column)
    lines: list[str] = []
    room = limits.PAGE_BYTES
    while (line := printable(stream.readline(limits.PAGE_BYTES + 1))) and len(lines) < limit:
        room -= len(line.encode())
        if room < 0:
            break
        lines.append(line)
    if not lines and not line:
        length = f", which has {counted(total, 'line')}" if total else ""
        raise ToolError("past_the_end", f"Line {offset} is past the end of the file{length}.")
    if not lines:
        start = clip(line, limits.PAGE_BYTES)
        return with_notes(
            start, f"Line {offset} goes on. Continue with offset={offset}, column={column + len(start)}."
        )
    after = offset + len(lines)
    span = f"Lines {offset}-{after - 1}" + (f" of {total}." if total else ".")
    if line:
        return with_notes("".join(lines), f"{span} Continue with offset={after}.")
    return with_notes("".join(lines), span if offset > 1 else None)


async def _seek(stream: TextIO, offset: int, column: int) -> None:
    deadline = Deadline(limits.READ_SECONDS)
    line, skip = 1, column - 1
    while line < offset or skip:
        if not await deadline.in_time():
            raise ToolError("timeout", f"Reaching line {offset} took too long. Stopped at line {line}.")
        piece = stream.readline(limits.PAGE_BYTES if line < offset else min(skip, limits.PAGE_BYTES))
        if not piece:
            return
        if line < offset:
            line += piece.endswith("\n")
        elif piece.endswith("\n"):
            raise ToolError("past_the_end", f"Line {offset} ends before column {column}. Leave `column` out.")
        else:
            skip -= len(piece)
