"""What a git folder says about merges. Its files are only read, since an agent may have written them."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from retinue.core.errors import RetinueError
from retinue.sandbox.files.git import GitFolders

_IN_PROGRESS = {
    "rebase-merge": "rebase",
    "rebase-apply/applying": "`git am`",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "sequencer": "cherry-pick or revert",
}
_MERGED = re.compile(r"\t(commit \()?(merge|rebase|cherry-pick|revert|pull|am)\b")


class MergeState:
    def __init__(self, folder: Path, git: GitFolders, environ: Mapping[str, str]) -> None:
        """`folder` is the real git folder of the working tree that `git` describes, or its private one."""
        self._folder = folder
        self._git = git
        self._environ = environ

    def unfinished(self) -> str | None:
        """Describe the operation that is under way, if any."""
        for name, operation in _IN_PROGRESS.items():
            if os.path.lexists(self._folder / name):
                return f"an unfinished {operation}"
        return "unresolved conflicts" if self._has_entries("--unmerged") else None

    def has_merged(self) -> bool:
        """Return whether git has combined changes here, and so may have written conflict markers."""
        return (
            os.path.lexists(self._folder / "AUTO_MERGE")
            or bool(_MERGED.search(os.fsdecode(read_plain(self._folder, "logs/HEAD"))))
            or self._has_entries("--resolve-undo", b"REUC")
        )

    def _has_entries(self, kind: str, sign: bytes = b"DIRC") -> bool:
        """`sign` is in the file of any index that has such entries."""
        with suppress(RetinueError):  # A damaged index must not keep the files from being committed.
            index = read_plain(self._folder, "index")
            return bool(sign in index and self._git.list_index(self._environ, index, kind))
        return False


def read_plain(folder: Path, name: str) -> bytes:
    """Return the content of a file in a folder that a command may have filled, following no link."""
    path = folder / name
    with suppress(OSError):
        if path.resolve() == folder.resolve() / name and path.is_file():
            return path.read_bytes()
    return b""
