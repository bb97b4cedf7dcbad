"""Git's wildcards as regular expressions that cannot backtrack without end.

A repository writes its own .gitignore, and the usual translation of `*a*a*a*a*b` takes exponential
time. Here each wildcard but the last commits to its first match, which loses none.
"""

import re
from collections.abc import Callable

from retinue.core.tools import ToolError
from retinue.tools import limits
from retinue.tools.matcher import POSIX_CLASSES

_TOKEN = re.compile(r"\\.|\[[!^]?+\]?+(?:\[:\w+:\]|\\.|[^\]])*+\]|\*+|.", re.DOTALL)
_MEMBER = re.compile(r"\[:(\w+):\]|\\?(.)(?:-\\?(.))?", re.DOTALL)
_NEVER = "(?!)"


def translate(glob: str) -> str:
    """An expression for the whole of a path, in which only `**` crosses a slash."""
    runs: list[list[str]] = [[]]  # the segments between one `**` and the next
    glob = re.sub(r"(?<![^/])\*{3,}(?![^/])", "**", glob)
    for segment in (glob + "/*" if glob.split("/")[-1] == "**" else glob).split("/"):
        if segment == "**":
            runs.append([])
        else:
            runs[-1].append(_segment(segment))
    *leading, last = runs
    folders = ["".join(f"{segment}/" for segment in run) for run in leading]
    return _joined([*folders, "/".join(last)], "(?:[^/]+/)*")


def _segment(segment: str) -> str:
    pieces = [""]  # the fixed stretches between one `*` and the next
    for token in _TOKEN.findall(segment):
        if token[0] == "*":
            pieces.append("")
        else:
            pieces[-1] += _character(token)
    return _joined(pieces, "[^/]*")


def _joined(pieces: list[str], wildcard: str) -> str:
    if len(pieces) == 1:
        return pieces[0]
    first, *middle, last = pieces
    return first + "".join(f"(?>{wildcard}?{piece})" for piece in middle) + wildcard + last


def _character(token: str) -> str:
    if token in ("[", "\\"):  # unfinished, so git matches nothing
        return _NEVER
    if token[0] != "[":
        return "[^/]" if token == "?" else re.escape(token[-1])
    negated = token[1] in "!^"
    members = ""
    for name, low, high in _MEMBER.findall(token[1 + negated : -1]):
        if name and name not in POSIX_CLASSES:
            return _NEVER
        members += POSIX_CLASSES[name] if name else f"{re.escape(low)}-{re.escape(max(low, high))}"
    return f"(?!/)[{'^' * negated}{members}]" if members else _NEVER


def name_filter(glob: str, folder: str) -> Callable[[str], object]:
    """A test for paths in the workspace. A glob with a slash starts at the root or at `folder`."""
    globs = _expand_braces(glob.removeprefix("!"))
    start = f"(?:{re.escape(folder)}/)?"
    choices = [
        (start if "/" in one else "(?:[^/]+/)*") + translate(one.removeprefix("./").strip("/"))
        for one in globs
    ]
    matches = re.compile("|".join(choices)).fullmatch
    return (lambda path: not matches(path)) if glob.startswith("!") else matches


def _expand_braces(glob: str) -> list[str]:
    done, pending = [], [glob]
    while pending:
        one = pending.pop()
        if braces := re.search(r"\{([^{}]*)\}", one):
            pending += [one[: braces.start()] + part + one[braces.end() :] for part in braces[1].split(",")]
        else:
            done.append(one)
        if len(done) + len(pending) > limits.GLOB_ALTERNATIVES:
            raise ToolError("bad_arguments", f"`glob` has over {limits.GLOB_ALTERNATIVES} alternatives.")
    return done
