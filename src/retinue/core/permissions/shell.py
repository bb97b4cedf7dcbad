"""Finding the commands in a shell line. Only a simple line counts as understood."""

import re
import shlex
from pathlib import PurePosixPath

Argv = tuple[str, ...]

_SHELL = re.compile(r"(ba|da|z|k)?sh")
# In double quotes, a backslash is accepted only where it escapes nothing. Elsewhere shlex and shells differ.
_WORD = r"""(?:[\w@%+=:,./-]|'[^']*'|"(?:[^"$`\\!]|\\[^"$`\\!\n])*")++"""
_QUIET = r"(?:2>&1|2>[ ]?/dev/null)(?=[ \t;|&\n]|\Z)"
_TOKEN = re.compile(rf"[ \t]*+(?:{_QUIET}|(?P<word>{_WORD})|(?P<operator>&&|\|\|?|[;\n]))")
_KEYWORDS = frozenset(
    {"if", "then", "else", "elif", "while", "until", "do", "time", "!", "{", "exec", "command"}
)
_ASSIGNMENT = re.compile(r"\w+\+?=")


def script_of(argv: Argv) -> str | None:
    """Return LINE if the command is `sh -c LINE`, or the same for a similar shell."""
    is_shell = len(argv) >= 3 and _SHELL.fullmatch(PurePosixPath(argv[0]).name)
    return argv[2] if is_shell and re.fullmatch(r"-[a-z]*c[a-z]*", argv[1]) else None


def plain_commands(line: str) -> list[Argv] | None:
    """Return the line's commands, or None if the line is not simple.

    A simple line is only words joined by `&&`, `||`, `|` or `;`, with nothing for the shell to expand.
    """
    commands: list[list[str]] = [[]]
    position, line = 0, line.strip(" \t\n")
    while position < len(line):
        if not (token := _TOKEN.match(line, position)) or (token["word"] or "").startswith("="):
            return None
        if token["word"]:
            commands[-1] += shlex.split(token["word"])
        elif token["operator"]:
            commands.append([])
        position = token.end()
    found = [tuple(words) for words in commands if words]
    is_plain = found and not any(argv[0] in _KEYWORDS or _ASSIGNMENT.match(argv[0]) for argv in found)
    return found if is_plain else None


def likely_commands(line: str) -> list[Argv]:
    """Return everything in any line that looks like a command.

    The result is matched against deny rules, so finding too many does no harm.
    """
    found = []
    for piece in re.split(r"[;&|\n()`]", line.replace("\\\n", "")):
        words = re.sub(r"""["'\\]""", "", piece).split()
        while words and (words[0] in _KEYWORDS or _ASSIGNMENT.match(words[0])):
            del words[0]
        if words:
            found.append(tuple(words))
    return [*(plain_commands(line) or ()), *found]
