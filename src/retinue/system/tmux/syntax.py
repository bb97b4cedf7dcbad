"""Writing commands for tmux, and reading its answers, so that text stays text."""

import os
import re
from collections.abc import Sequence

Command = Sequence[str]

_SPECIAL = re.compile(rb"[^\w %.,:=@/-]")
_ESCAPES = {b"a": b"\a", b"b": b"\b", b"t": b"\t", b"n": b"\n", b"v": b"\v", b"f": b"\f", b"r": b"\r"}
_NAME_ESCAPE = rb"\\((?!000)[0-3][0-7]{2}|[abtnvfr\\$])"
# tmux 3.4 alone escapes what it prints, though not the backslash. The probe shows whether it has.
_PRINT_ESCAPE = rb"\\((?!000)0[0-3][0-7]|177|[23][0-7]{2}|\$(?=[A-Za-z_{]))"
_PROBE = "$probe"
# Random, because a name or a folder may hold any character.
_TOKEN = os.urandom(8).hex()
_FIELD, _END = f"<{_TOKEN}>", f"</{_TOKEN}>"


def script(*commands: Command) -> str:
    """One line, so that a command that fails stops the rest."""
    return " ; ".join(" ".join(map(_quoted, command)) for command in commands)


def _quoted(word: str) -> str:
    return '"' + _SPECIAL.sub(lambda match: b"\\%03o" % match[0][0], os.fsencode(word)).decode() + '"'


def literal(text: str) -> str:
    """For an argument that tmux expands as a format. It leaves `#[` and `##[` as they are."""
    return re.sub(r"#++(?!\[)", lambda match: match[0] * 2, text)


def unescaped(name: str) -> str:
    """tmux keeps the names of sessions and windows with C escapes, and would escape those again."""
    return _undo(_NAME_ESCAPE, name)


def _undo(escape: bytes, text: str) -> str:
    def character(match: re.Match[bytes]) -> bytes:
        return bytes([int(match[1], 8)]) if len(match[1]) == 3 else _ESCAPES.get(match[1], match[1])

    return os.fsdecode(re.sub(escape, character, os.fsencode(text)))


def all_equal(expected: dict[str, object]) -> str:
    """A format that is true where each variable has its value."""
    condition = "1"
    for variable, value in expected.items():
        operand = literal(str(value)).replace(",", "#,").replace("}", "#}")
        condition = f"#{{&&:#{{==:#{{{variable}}},{operand}}},{condition}}}"
    return condition


def program(argv: Sequence[str]) -> list[str]:
    """The end of a command that starts a pane. tmux would hand a single word to a shell, as code."""
    return ["--", *argv] if len(argv) > 1 else ["--", "/bin/sh", "-c", 'exec "$0"', *argv]


def record(kind: str, *variables: str) -> str:
    """A format whose output `records` reads."""
    return _FIELD.join(["", kind, _PROBE, *(f"#{{{variable}}}" for variable in variables)]) + _END


def records(kind: str, output: str) -> list[list[str]]:
    rows = (row.split(_FIELD)[1:] for row in output.split(_END))
    return [
        row[2:] if row[1] == _PROBE else [_undo(_PRINT_ESCAPE, field) for field in row[2:]]
        for row in rows
        if row[:1] == [kind]
    ]


def after_records(output: str) -> str:
    return output.rpartition(f"{_END}\n")[2]
