"""The hand-written files of a workspace: those that git does not ignore and no generator owns."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path

from retinue.codegen.runner.ownership import OWNED, Owned, read_regular
from retinue.core.errors import RetinueError
from retinue.core.limits import MIB
from retinue.services.sync.uses.syntax import NOTHING, Language, ParsedFile
from retinue.system.git import run_git

SOURCE_FILES = 50_000
"""How many hand-written files are searched. The report notes that there were more."""
SOURCE_BYTES = MIB
"""The size of a file that is searched. A larger one, usually a bundle, is not parsed."""
LISTING_SECONDS = 60.0
"""How long git may take to list the files. After that, the folders are walked instead."""

_COMPONENTS = (".vue", ".svelte")
LANGUAGES: dict[str, Language] = {".py": "python", ".kt": "kotlin", ".kts": "kotlin"}
LANGUAGES |= dict.fromkeys((".ts", ".tsx", ".mts", ".cts", ".js", ".jsx", ".mjs", ".cjs"), "typescript")
LANGUAGES |= dict.fromkeys(_COMPONENTS, "typescript")

_LIST = ("ls-files", "-z", "--cached", "--others", "--exclude-standard")
_INSTALLED = frozenset(("node_modules", "site-packages", ".git", ".retinue"))
_LINE_END = re.compile(rb"\r\n|\r|\n")


def language_of(path: str) -> Language | None:
    return LANGUAGES.get(os.path.splitext(path)[1])


class SourceFiles:
    """The hand-written files, by path from the workspace's root.

    Each is read and parsed once for all APIs.
    """

    def __init__(self, root: Path, environ: Mapping[str, str]) -> None:
        self.root = root
        self.notes: list[str] = []
        listed = _by_git(root, environ)
        walked = [] if listed else list(islice(_by_walking(root), SOURCE_FILES + 1))
        listed += walked
        owned = {
            path for record in listed if f"/{record}".endswith(f"/{OWNED}") for path in self._owned(record)
        }
        paths = sorted(
            {path for path in listed if language_of(path) and _INSTALLED.isdisjoint(path.split("/"))} - owned
        )
        if max(len(paths), len(walked)) > SOURCE_FILES:
            self.notes.append(f"Only the first {SOURCE_FILES:,} files were searched for uses.")
        self.paths = paths[:SOURCE_FILES]
        self._contents: dict[str, bytes] = {}
        self._lines: dict[str, list[bytes]] = {}
        self._programs: dict[str, ParsedFile] = {}

    def content(self, path: str) -> bytes:
        """Return a file's content, cut if it is too large. A link or an unreadable file is empty."""
        if path not in self._contents:
            self._contents[path] = b""
            file = self.root / path
            with suppress(OSError):
                if file.is_file() and not file.is_symlink() and file.resolve().is_relative_to(self.root):
                    with file.open("rb") as opened:
                        content = opened.read(SOURCE_BYTES + 1)
                    # Shortening the line ends of a cut file would make it look whole.
                    is_cut = len(content) > SOURCE_BYTES
                    self._contents[path] = content if is_cut else _LINE_END.sub(b"\n", content)
        return self._contents[path]

    def program(self, path: str) -> ParsedFile:
        if path not in self._programs:
            self._programs[path] = ParsedFile(NOTHING, is_whole=False)
            with suppress(RecursionError, MemoryError):
                content = self.content(path)
                if len(content) <= SOURCE_BYTES:
                    self._programs[path] = _parsed(path, content)
        return self._programs[path]

    def line(self, path: str, number: int) -> str:
        if path not in self._lines:
            self._lines[path] = self.content(path).split(b"\n")
        lines = self._lines[path]
        return lines[min(number, len(lines)) - 1].decode("utf-8-sig", "replace").strip()

    def _owned(self, record: str) -> list[str]:
        with suppress(OSError):
            files = Owned.decoded(read_regular(str(self.root / record))).files
            return [record.removesuffix(OWNED) + path for path in files]
        return []


def _parsed(path: str, content: bytes) -> ParsedFile:
    match language_of(path):
        case "python":
            from retinue.services.sync.uses.python import read_python

            return read_python(content)
        case "kotlin":
            from retinue.services.sync.uses.kotlin import read_kotlin

            return read_kotlin(content)
    if path.endswith(_COMPONENTS):
        from retinue.services.sync.uses.components import read_component

        return read_component(content)
    from retinue.services.sync.uses.typescript import read_typescript

    return read_typescript(content, jsx=not path.endswith("ts"))


def _by_git(root: Path, environ: Mapping[str, str]) -> list[str]:
    """Return the files that git lists, or none outside a repository."""
    try:
        output = run_git(environ, root, _LIST, {}, seconds=LISTING_SECONDS)
    except RetinueError:
        return []
    return os.fsdecode(output).split("\0")[:-1]


def _by_walking(root: Path) -> Iterator[str]:
    for folder, inner, names in os.walk(root):
        if os.path.isfile(f"{folder}/{OWNED}"):
            names.append(OWNED)
        inner[:] = sorted(name for name in inner if name[0] != "." and name not in _INSTALLED)
        yield from (
            os.path.relpath(f"{folder}/{name}", root) for name in names if name == OWNED or language_of(name)
        )
