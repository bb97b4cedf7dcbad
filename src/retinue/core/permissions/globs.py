"""Git's wildcards as regular expressions that cannot backtrack without end.

A repository writes its own .gitignore and deny rules, and the usual translation of `*a*a*a*a*b`
takes exponential time. Here each wildcard but the last commits to its first match, which loses none.
"""

import re

POSIX_CLASSES = {
    "alnum": "a-zA-Z0-9",
    "alpha": "a-zA-Z",
    "blank": r" \t",
    "cntrl": r"\x00-\x1f\x7f",
    "digit": "0-9",
    "graph": "!-~",
    "lower": "a-z",
    "print": " -~",
    "punct": r"!-/:-@\[-`{-~",
    "space": r"\s",
    "upper": "A-Z",
    "word": r"\w",
    "xdigit": "0-9a-fA-F",
}
_TOKEN = re.compile(r"\\.|\[[!^]?+\]?+(?:\[:\w+:\]|\\.|[^\]])*+\]|\*+|.", re.DOTALL)
_MEMBER = re.compile(r"\[:(\w+):\]|\\?(.)(?:-\\?(.))?", re.DOTALL)
_NEVER = "(?!)"


def translate(glob: str) -> str:
    """Return a regular expression for a whole path, in which only `**` matches across a slash."""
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
    pieces = [""]  # the fixed parts between one `*` and the next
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
    for name, low, high in _MEMBER.findall(token[2:-1] if negated else token[1:-1]):
        if name and name not in POSIX_CLASSES:
            return _NEVER
        members += POSIX_CLASSES[name] if name else f"{re.escape(low)}-{re.escape(max(low, high))}"
    if not members:
        return _NEVER
    return f"(?!/)[^{members}]" if negated else f"(?!/)[{members}]"


def literal(path: str) -> str:
    """Return a glob that matches only this path."""
    return re.sub(r"[*?[\\]|^~", r"\\\g<0>", path)
