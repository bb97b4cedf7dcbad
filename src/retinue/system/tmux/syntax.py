"""Quoting commands for tmux and parsing its output, so that text is never taken for syntax."""

import os
import re
from collections.abc import Sequence

Command = Sequence[str]

_SPECIAL = re.compile(rb"[^\w %.,:=@/-]")
_ESCAPES = {b"a": b"\a", b"b": b"\b", b"t": b"\t", b"n": b"\n", b"v": b"\v", b"f": b"\f", b"r": b"\r"}
_NAME_ESCAPE = rb"\\((?!000)[0-3][0-7]{2}|[abtnvfr\\$])"
# Only tmux 3.4 escapes what it prints, apart from backslashes. The probe shows whether it did.
_PRINT_ESCAPE = rb"\\((?!000)0[0-3][0-7]|177|[23][0-7]{2}|\$(?=[A-Za-z_{]))"
_PROBE = "$probe"
# Random, because a name or a folder may hold any character.
_TOKEN = os.urandom(8).hex()
_FIELD, _END = f"<{_TOKEN}>", f"</{_TOKEN}>"


def script(*commands: Command) -> str:
    """Join commands into one line, so that a command that fails stops the rest."""
    return " ; ".join(" ".join(map(_quoted, command)) for command in commands)


def _quoted(word: str) -> str:
    return '"' + _SPECIAL.sub(lambda match: b"\\%03o" % match[0][0], os.fsencode(word)).decode() + '"'


def literal(text: str) -> str:
    """Escape an argument that tmux expands as a format. tmux leaves `#[` and `##[` as they are."""
    return re.sub(r"#++(?!\[)", lambda match: match[0] * 2, text)


def unescaped(name: str) -> str:
    """Undo the C escapes in a session's or window's name, which tmux would otherwise escape again."""
    return _unescape(_NAME_ESCAPE, name)


def _unescape(escape: bytes, text: str) -> str:
    def character(match: re.Match[bytes]) -> bytes:
        return bytes([int(match[1], 8)]) if len(match[1]) == 3 else _ESCAPES.get(match[1], match[1])

    return os.fsdecode(re.sub(escape, character, os.fsencode(text)))


def all_equal(expected: dict[str, object]) -> str:
    """Return a format that is true if each variable has its expected value."""
    condition = "1"
    for variable, value in expected.items():
        operand = literal(str(value)).replace(",", "#,").replace("}", "#}")
        condition = f"#{{&&:#{{==:#{{{variable}}},{operand}}},{condition}}}"
    return condition


def program(argv: Sequence[str]) -> list[str]:
    """Return the last arguments of a command that starts `argv` in a pane.

    A single word is wrapped, because tmux would pass it to a shell as code.
    """
    return ["--", *argv] if len(argv) > 1 else ["--", "/bin/sh", "-c", 'exec "$0"', *argv]


def record(kind: str, *variables: str) -> str:
    """Return a format that prints `variables` as one record, for `records` to parse."""
    return _FIELD.join(["", kind, _PROBE, *(f"#{{{variable}}}" for variable in variables)]) + _END


def records(kind: str, output: str) -> list[list[str]]:
    """Return the fields of each record of one kind in tmux's output."""
    rows = (row.split(_FIELD)[1:] for row in output.split(_END))
    return [
        row[2:] if row[1] == _PROBE else [_unescape(_PRINT_ESCAPE, field) for field in row[2:]]
        for row in rows
        if row[:1] == [kind]
    ]


def after_records(output: str) -> str:
    """Return the output that follows the last record."""
    return output.rpartition(f"{_END}\n")[2]
