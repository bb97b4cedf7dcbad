"""Collecting a document's files from a git revision, as in `main:api/openapi.yaml`."""

import os
import posixpath
import re
from collections.abc import Mapping
from pathlib import Path

from retinue.codegen.document.graphql import EXTENSIONS
from retinue.codegen.document.sources import Sources
from retinue.codegen.runner import limits
from retinue.codegen.runner.errors import TOO_LARGE, UnavailableError
from retinue.codegen.runner.gather import FetchScope, gather
from retinue.codegen.runner.places import is_url, is_within
from retinue.core.errors import NotFoundError, RetinueError
from retinue.system.git import run_git
from retinue.system.scratch import scratch_folder

# A colon between braces is part of the revision, as in `main@{10:00}`.
_REVISION_AND_PATH = re.compile(r"((?:[^:{]|\{[^}]*\})+):(.*)", re.DOTALL)
_OBJECT = re.compile(r"([0-9a-f]+) (blob|tree) (\d+)\n")


def is_revision(source: str) -> bool:
    """Return whether a source has the form REVISION:PATH. A file with that very name comes first."""
    return bool(_REVISION_AND_PATH.fullmatch(source)) and "://" not in source and not os.path.lexists(source)


def gather_revision(source: str, environ: Mapping[str, str]) -> Sources:
    """Read a document, and the files that it refers to, from one revision.

    As in git, the path starts at the top of the repository, unless it begins with `./` or `../`.
    """
    revision, path = _REVISION_AND_PATH.findall(source)[0]
    with scratch_folder() as folder:
        try:
            export = _Export(environ, revision, folder)
            root = export.start(path)
        except UnavailableError as error:
            hint = "Give a path, a URL, or a git revision and a path, such as main:api/openapi.yaml."
            raise NotFoundError("schema_not_found", f"Cannot read {source}: {error}.", hint) from error
        try:
            return gather(root, FetchScope(str(folder), lambda: True, export.provide))
        except RetinueError as error:
            error.message = error.message.replace(f"{folder}{os.sep}", f"{revision}:")
            raise


class _Export:
    """Copies the files of a revision to a folder, each when it is asked for."""

    def __init__(self, environ: Mapping[str, str], revision: str, folder: Path) -> None:
        self._environ, self._revision, self._folder = environ, revision, folder
        self._is_listed = False
        try:
            self._prefix = self._git("rev-parse", "--show-prefix").removesuffix("\n")
        except RetinueError as error:
            raise UnavailableError(f"there is no such file, and {error.message.rstrip('.')}") from error
        try:
            self._tree = self._git(
                "rev-parse", "--verify", "--end-of-options", f"{revision}^{{tree}}"
            ).strip()
        except RetinueError as error:
            raise UnavailableError(f"there is no such file, and no revision `{revision}`") from error

    def start(self, path: str) -> str:
        """Return the source to gather: a file, or a folder or pattern of GraphQL files."""
        is_relative = path.partition("/")[0] in (os.curdir, os.pardir)
        path = posixpath.normpath(self._prefix + path if is_relative else path)
        root = os.path.normpath(self._folder / path)
        if not is_within(str(self._folder), root):
            raise UnavailableError("the path must lie in the repository, and start at its top or with ./")
        fixed = posixpath.dirname(path.partition("*")[0]) if "*" in path else path
        name, kind, _ = self._find(fixed)
        if kind == "tree":
            self._list(name, self._folder / fixed, EXTENSIONS)
        return root

    def provide(self, place: str) -> None:
        """Write the file at `place`, a path in the folder, as the revision has it."""
        if is_url(place):
            return
        name, kind, size = self._find(os.path.relpath(place, self._folder))
        if kind != "blob":
            raise UnavailableError("it is not a regular file")
        if size > limits.DOCUMENT_BYTES:
            raise UnavailableError(TOO_LARGE)
        content = run_git(self._environ, Path(), ["cat-file", "blob", name], {})
        if b"$self" in content and not self._is_listed:  # files with such addresses are looked for
            self._is_listed = True
            self._list(self._tree, self._folder, (".json", ".yaml", ".yml"))
        self._write(Path(place), content)

    def _list(self, tree: str, folder: Path, extensions: tuple[str, ...]) -> None:
        """Make an empty file for each of a tree's files of some kinds, so that a search finds it."""
        listed = self._git("ls-tree", "-r", "-z", "--name-only", "--full-tree", tree).split("\0")
        files = [one for one in listed if one.lower().endswith(extensions)]
        folder.mkdir(parents=True, exist_ok=True)
        for file in files[: limits.SEARCHED_FILES + 1]:
            self._write(folder / file, b"")

    def _find(self, path: str) -> tuple[str, str, int]:
        """Return the name, type and size of the object at a path, following links within the revision."""
        question = f"{self._tree}:{'' if path == os.curdir else path}\n"
        answer = (
            ""
            if "\n" in path
            else self._git("cat-file", "--batch-check", "--follow-symlinks", given=question)
        )
        if not (found := _OBJECT.fullmatch(answer)):
            raise UnavailableError(f"`{self._revision}` has no file {path}")
        return found[1], found[2], int(found[3])

    def _write(self, path: Path, content: bytes) -> None:
        if is_within(str(self._folder), str(path)):  # a tree may name an entry `..`
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)

    def _git(self, *arguments: str, given: str = "") -> str:
        return os.fsdecode(run_git(self._environ, Path(), arguments, {}, given=os.fsencode(given)))
