"""The hand-written files of a workspace: those that git does not ignore and no generator owns."""

import os
import re
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path

from msgspec import DecodeError, json

from retinue.codegen.runner.ownership import OWNED, Owned, read_regular
from retinue.services.sync.uses import limits
from retinue.services.sync.uses.syntax import NOTHING, Language, Program

LANGUAGES: dict[str, Language] = {".py": "python", ".kt": "kotlin", ".kts": "kotlin"}
LANGUAGES |= dict.fromkeys((".ts", ".tsx", ".mts", ".cts", ".js", ".jsx", ".mjs", ".cjs"), "typescript")

_LIST = ("git", "-c", "core.fsmonitor=", "ls-files", "-z", "--cached", "--others", "--exclude-standard")
_INSTALLED = frozenset(("node_modules", "site-packages", ".git", ".retinue"))
_LINE_END = re.compile(rb"\r\n|\r|\n")


def language_of(path: str) -> Language | None:
    return LANGUAGES.get(os.path.splitext(path)[1])


class Sources:
    """Paths are from the workspace's root. Each file is read and parsed once, for all APIs."""

    def __init__(self, root: Path, environ: Mapping[str, str]) -> None:
        self.root = root
        self.notes: list[str] = []
        listed = list(_by_git(root, environ) or islice(_by_walking(root), limits.SOURCE_FILES + 1))
        owned = {
            path for record in listed if f"/{record}".endswith(f"/{OWNED}") for path in self._owned(record)
        }
        paths = sorted(
            {path for path in listed if language_of(path) and _INSTALLED.isdisjoint(path.split("/"))} - owned
        )
        if len(paths) > limits.SOURCE_FILES:
            self.notes.append(
                f"Only the first {limits.SOURCE_FILES:,} hand-written files were searched for uses."
            )
        self.paths = paths[: limits.SOURCE_FILES]
        self._contents: dict[str, bytes] = {}
        self._programs: dict[str, Program] = {}

    def content(self, path: str) -> bytes:
        """Empty for a link, and for what cannot be read. One that is too large is cut."""
        if path not in self._contents:
            self._contents[path], file = b"", self.root / path
            with suppress(OSError):
                if file.is_file() and not file.is_symlink() and file.resolve().is_relative_to(self.root):
                    with file.open("rb") as opened:
                        self._contents[path] = _LINE_END.sub(b"\n", opened.read(limits.SOURCE_BYTES + 1))
        return self._contents[path]

    def program(self, path: str) -> Program:
        if path not in self._programs:
            self._programs[path] = Program(NOTHING, is_whole=False)
            with suppress(RecursionError, MemoryError):
                if len(content := self.content(path)) <= limits.SOURCE_BYTES:
                    self._programs[path] = _parsed(path, content)
        return self._programs[path]

    def line(self, path: str, number: int) -> str:
        lines = self.content(path).split(b"\n", number)
        return lines[min(number, len(lines)) - 1].decode("utf-8-sig", "replace").strip()

    def _owned(self, record: str) -> list[str]:
        with suppress(OSError, DecodeError, UnicodeError):
            files = json.decode(read_regular(str(self.root / record)) or b"", type=Owned).files
            return [record.removesuffix(OWNED) + path for path in files]
        return []


def _parsed(path: str, content: bytes) -> Program:
    match language_of(path):
        case "python":
            from retinue.services.sync.uses.python import read_python

            return read_python(content)
        case "kotlin":
            from retinue.services.sync.uses.kotlin import read_kotlin

            return read_kotlin(content)
    from retinue.services.sync.uses.typescript import read_typescript

    return read_typescript(content, jsx=not path.endswith("ts"))


def _by_git(root: Path, environ: Mapping[str, str]) -> list[str]:
    """Empty outside a repository."""
    try:
        done = subprocess.run(
            _LIST,
            cwd=root,
            env=environ,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=limits.LISTING_SECONDS,
            check=True,
        )
    except (OSError, subprocess.SubprocessError):
        return []
    return os.fsdecode(done.stdout).split("\0")[:-1]


def _by_walking(root: Path) -> Iterator[str]:
    for folder, inner, names in os.walk(root):
        if os.path.isfile(f"{folder}/{OWNED}"):
            names.append(OWNED)
        inner[:] = sorted(name for name in inner if name[0] != "." and name not in _INSTALLED)
        yield from (
            os.path.relpath(f"{folder}/{name}", root) for name in names if name == OWNED or language_of(name)
        )
