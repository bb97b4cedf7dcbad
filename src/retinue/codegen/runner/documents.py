"""Finding the files that hold a user's GraphQL operations."""

import os
import re
from collections.abc import Iterator

from retinue.codegen.document.graphql import EXTENSIONS, SCRIPT_EXTENSIONS
from retinue.codegen.lang.text import BANNER
from retinue.codegen.runner import limits
from retinue.codegen.runner.errors import UnavailableError
from retinue.codegen.runner.inputs import DocumentPatterns
from retinue.codegen.runner.places import is_within, public_name

_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")
_WILDCARDS = {"**/": "(?:[^/]*/)*", "**": ".*", "*": "[^/]*", "?": "[^/]"}


def document_files(wanted: DocumentPatterns, within: str | None = None) -> dict[str, str]:
    """Return the paths that the patterns match, by name. Only folders in `within` are searched."""
    search = _Search(wanted, within)
    names: set[str] = set()
    for pattern in wanted.patterns:
        if pattern.startswith("!"):
            continue
        if not (found := {name for one in _alternatives(pattern) for name in search.matches(one)}):
            raise UnavailableError(
                f"`{pattern}` matches no GraphQL, TypeScript or JavaScript file "
                "outside node_modules and the output folder"
            )
        names |= found
    for pattern in wanted.patterns:
        for one in _alternatives(pattern[1:]) if pattern.startswith("!") else ():
            excluded = _compiled(search.relative(one))
            names = {name for name in names if not excluded.fullmatch(name)}
    return {public_name(name): os.path.join(wanted.folder, name) for name in sorted(names)}


def may_hold_graphql(name: str, content: bytes) -> bool:
    """Return whether a file is worth parsing. What Retinue generated, for whichever API, is not."""
    text = content.replace(b"\0", b"").lower()  # as UTF-16 has them
    if BANNER.lower().encode() in text.partition(b"\n")[0]:
        return False
    return name.lower().endswith(EXTENSIONS) or b"gql" in text or b"graphql" in text


class _Search:
    def __init__(self, wanted: DocumentPatterns, within: str | None) -> None:
        self._folder, self._within = wanted.folder, within
        self._output = os.path.realpath(wanted.output) + os.sep if wanted.output else None
        self._listings: dict[tuple[str, int | None], list[str]] = {}

    def relative(self, pattern: str) -> str:
        return os.path.relpath(os.path.join(self._folder, pattern), self._folder)

    def matches(self, pattern: str) -> Iterator[str]:
        pattern = self.relative(pattern)
        fixed = re.split(r"[*?]", pattern)[0]
        start = pattern if fixed == pattern else os.path.dirname(fixed)
        depth = None if "**" in pattern or fixed == pattern else pattern[len(fixed) :].count("/")
        if (start, depth) not in self._listings:
            self._listings[start, depth] = list(self._files(start, depth))
        return filter(_compiled(pattern).fullmatch, self._listings[start, depth])

    def _files(self, start: str, depth: int | None) -> Iterator[str]:
        """Yield the names of the files of a known kind, down to `depth` folders below `start`."""
        top = os.path.join(self._folder, start)
        if self._within and not is_within(self._within, top):
            raise UnavailableError(f"`{start}` lies outside the workspace, or in .git")
        if "node_modules" in start.split("/") or self._is_output(top):
            return
        if os.path.isfile(top) and _is_known(top):
            yield start
        seen = 0
        for folder, inner, files in os.walk(top, onerror=_refuse_unreadable):
            if (seen := seen + len(inner) + len(files)) > limits.SEARCHED_FILES:
                raise UnavailableError(f"there are too many files in `{start or os.curdir}`")
            below = os.path.relpath(folder, top)
            is_last = depth == (0 if below == os.curdir else below.count("/") + 1)
            inner[:] = [
                name
                for name in ([] if is_last else inner)
                if name[0] != "." and name != "node_modules" and not self._is_output(f"{folder}/{name}")
            ]
            known = (name for name in files if name[0] != "." and _is_known(name))
            yield from (os.path.normpath(os.path.join(start, below, name)) for name in known)

    def _is_output(self, path: str) -> bool:
        return self._output is not None and (os.path.realpath(path) + os.sep).startswith(self._output)


def _refuse_unreadable(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError | NotADirectoryError):
        raise UnavailableError(f"{public_name(error.filename)}: {error.strerror}")


def _is_known(name: str) -> bool:
    return name.lower().endswith((*EXTENSIONS, *SCRIPT_EXTENSIONS))


def _alternatives(pattern: str) -> list[str]:
    """Expand braces, as in `*.{ts,tsx}`."""
    pending, done = [pattern], list[str]()
    while pending:
        if len(pending) + len(done) > limits.PATTERN_ALTERNATIVES:
            raise UnavailableError(f"`{pattern}` has too many alternatives")
        if found := _BRACES.search(one := pending.pop()):
            pending += (one[: found.start()] + word + one[found.end() :] for word in found[1].split(","))
        else:
            done.append(one)
    return done


def _compiled(pattern: str) -> re.Pattern[str]:
    """Return an expression for a pattern's files. Brackets are literal, as routers put them in names."""
    if pattern == os.curdir:
        return re.compile(".*", re.DOTALL)
    parts = re.split(r"(\*\*/|\*\*|\*|\?)", re.sub(r"(\*\*/)+", "**/", pattern))
    inside = "" if "*" in os.path.basename(pattern) else "(?:/.*)?"
    return re.compile("".join(_WILDCARDS.get(part) or re.escape(part) for part in parts) + inside, re.DOTALL)
