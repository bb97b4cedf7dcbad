"""What git already holds of a working tree, which a baseline need not copy. Git is only read."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from hashlib import sha1
from io import BytesIO
from typing import NamedTuple

from retinue.core.errors import RetinueError
from retinue.sandbox.files.git import GitFolders
from retinue.sandbox.scope import SandboxScope
from retinue.system.git import run_git


def blob_of(content: bytes) -> bytes:
    """Return the id that git gives this content."""
    return sha1(b"blob %d\0%b" % (len(content), content), usedforsecurity=False).digest()


class _Index(NamedTuple):
    stamp: tuple[int, int]
    blobs: set[bytes]
    paths: set[bytes]
    """The tracked files and the folders around them, relative to the working tree's root."""


class GitObjects:
    def __init__(self, scope: SandboxScope) -> None:
        self._root = scope.root
        self._environ: Mapping[str, str] = scope.environ
        self._git = GitFolders.find(scope)
        self._index: _Index | None = None

    def index_stamp(self) -> tuple[int, int]:
        with suppress(OSError):
            if self._git:
                status = os.stat(self._git.own / "index")
                return status.st_ctime_ns, status.st_size
        return 0, 0

    def refresh(self) -> None:
        """Forget the index, if it has changed."""
        if self._index and self._index.stamp != self.index_stamp():
            self._index = None

    def has(self, blob: bytes) -> bool:
        return blob.hex().encode() in self._read_index().blobs

    def tracks(self, path: bytes) -> bool:
        return path in self._read_index().paths

    def contents(self, blobs: Sequence[bytes]) -> dict[bytes, bytes]:
        """Return the content of each blob that git still has."""
        names = "".join(f"{blob.hex()}\n" for blob in blobs).encode()
        output, found = BytesIO(self._run("cat-file", "--batch", given=names) if blobs else b""), {}
        while header := output.readline().split():
            if header[-1].isdigit():
                content = output.read(int(header[-1]) + 1)[:-1]
                found[blob_of(content)] = content
        return found

    def _read_index(self) -> _Index:
        if not self._index:
            stamp = self.index_stamp()
            entries = self._run("ls-files", "--stage", "-z").split(b"\0")[:-1]
            paths = folders = {entry.partition(b"\t")[2] for entry in entries}
            while folders := {path.rpartition(b"/")[0] for path in folders} - {b""}:
                paths = paths | folders
            self._index = _Index(stamp, {entry[7:47] for entry in entries}, paths)
        return self._index

    def _run(self, *arguments: str, given: bytes = b"") -> bytes:
        with suppress(RetinueError):  # What git cannot vouch for is copied.
            if git := self._git:
                variables = {"GIT_DIR": str(git.own), "GIT_WORK_TREE": str(git.top)}
                variables |= {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "none"}
                return run_git(self._environ, self._root, arguments, variables, given=given)
        return b""
