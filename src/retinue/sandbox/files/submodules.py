"""The record of the submodules in a run's worktree. It lies where no command can change it."""

import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from retinue.core.digests import digest
from retinue.sandbox.files.git import GitFolders
from retinue.system.files import write_atomically

_RECORD = "submodules.json"


class Submodule(NamedTuple):
    """A submodule that is checked out as a worktree of the user's own repository for it."""

    path: str
    """Its path from the root of the run's worktree."""
    repository: str
    """The user's git folder for it, or "" if that cannot be used and the submodule is left empty."""
    base: str
    """The commit that the run began from."""
    linked: str
    """Its HEAD when the repository around it was last committed."""

    def folders(self, worktree: Path) -> GitFolders:
        common = Path(self.repository)
        return GitFolders(worktree / self.path, common / "worktrees" / worktree.name, common)

    def private_folder(self, conversation: Path) -> Path:
        return conversation / "submodules" / digest(os.fsencode(self.path))[-16:]

    def is_in(self, worktree: Path) -> bool:
        """Return whether it is still checked out. A command may have put a link or a repository there."""
        top, own, _ = self.folders(worktree)
        is_in_place = top.is_dir() and top.resolve() == top and not (top / ".git").is_dir()
        return bool(self.repository) and is_in_place and (own / "HEAD").is_file()


def read_submodules(conversation: Path) -> list[Submodule]:
    """Return the submodules of a conversation's worktree, each before those inside it."""
    try:
        return [Submodule(**fields) for fields in json.loads((conversation / _RECORD).read_bytes())]
    except FileNotFoundError:
        return []


def write_submodules(conversation: Path, submodules: Iterable[Submodule]) -> None:
    conversation.mkdir(mode=0o700, parents=True, exist_ok=True)
    write_atomically(conversation / _RECORD, json.dumps([each._asdict() for each in submodules]).encode())
