"""Printing. Results go to stdout, and everything else to stderr."""

import os
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TextIO, TypeVar

import click
import msgspec

from retinue.core.errors import RetinueError
from retinue.system.terminal import visible, visible_line

_Item = TypeVar("_Item")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def emit(text: str) -> None:
    """Print a result. A reader that has gone away ends the command quietly."""
    try:
        print(text, flush=True)
    except OSError as error:
        _discard(sys.stdout)
        if isinstance(error, BrokenPipeError):
            sys.exit(1)
        raise RetinueError("output_failed", f"Cannot write the result: {error.strerror}.") from error


def emit_json(value: object) -> None:
    text = msgspec.json.encode(value).decode()
    if not text.isascii():
        # Escapes work in every locale, and keep control characters away from the terminal.
        import json

        text = json.dumps(json.loads(text), separators=(",", ":"))
    emit(text)


def emit_result(value: object, text: str, *, as_json: bool) -> None:
    """Print `value` as JSON, or else `text`."""
    if as_json:
        emit_json(value)
    else:
        emit(text)


def emit_confirmation(value: object, text: str, *, as_json: bool) -> None:
    """Print `value` as JSON, or else `text` on stderr, for a command whose text is not a result."""
    if as_json:
        emit_json(value)
    else:
        tell(text)


def emit_removal(name: str, state: str, text: str, *, as_json: bool) -> None:
    """Print the result of a `remove` or `revoke`, which has one shape for all of them."""
    emit_result({"name": name, "state": state}, visible_line(text), as_json=as_json)


def emit_list(
    items: Sequence[_Item],
    heading: Sequence[str],
    row: Callable[[_Item], Sequence[str]],
    *,
    as_json: bool,
    if_empty: str | None = None,
) -> None:
    """Print the items as JSON, or else as a table. `if_empty` is said in place of a table with no rows."""
    if as_json:
        emit_json(items)
    elif if_empty and not items:
        tell(if_empty)
    else:
        emit_table(heading, [row(item) for item in items])


def emit_table(heading: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Print aligned columns. On a terminal, the last column is cut to fit."""
    table = [heading, *([cell if cell.isprintable() else visible_line(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in table]
    if sys.stdout.isatty():
        room = max(os.get_terminal_size().columns, sum(widths[:-1]) + 2 * len(widths) + 20)
        lines = [line if len(line) <= room else line[: room - 1] + "…" for line in lines]
    emit("\n".join(lines))


def tell(text: str) -> None:
    """Print progress on stderr. Errors are ignored, since a run goes on whether or not it is read."""
    try:
        if sys.stderr:
            print(visible(text), file=sys.stderr, flush=True)
    except OSError:
        _discard(sys.stderr)


def report_error(error: RetinueError, *, as_json: bool) -> None:
    if not as_json:
        tell(f"error: {error.message}" + (f"\n{error.hint}" if error.hint else ""))
        return
    with suppress(RetinueError):
        emit_json(error_json(error))


def error_json(error: RetinueError) -> dict[str, object]:
    fields = {"code": error.code, "message": error.message, "hint": error.hint}
    return {"error": {name: text and text.encode(errors="replace").decode() for name, text in fields.items()}}


def _discard(stream: TextIO) -> None:
    # Otherwise Python would try again at exit, and complain.
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
