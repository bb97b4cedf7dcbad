"""The record of what a worktree has from the user's checkout. It lies where no command can change it."""

import json
import os
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from msgspec import Struct
from msgspec.structs import asdict

from retinue.system.files import write_atomically

_RECORD = "layout.json"


class WorktreeLayout(Struct, frozen=True, dict=True):
    """Its names are paths from the top of the checkout, and of the worktree."""

    checkout: str
    """The resolved top of the user's checkout."""
    is_mountable: bool
    """Whether a sandbox may show the worktree at that path."""
    shared: list[str]
    """The user's folders of dependencies. The worktree has an empty folder for each."""
    copied: Mapping[str, str]
    """The files that were copied, each with its `stamp`."""

    @cached_property
    def names(self) -> frozenset[str]:
        """All that came from the checkout, and so belongs in no commit."""
        return frozenset([*self.shared, *self.copied])


def stamp(file: Path) -> str:
    """Return a text that changes when a file is written."""
    try:
        status = os.lstat(file)
    except OSError:
        return ""
    return f"{status.st_size} {status.st_mtime_ns}"


def read_layout(conversation: Path | None) -> WorktreeLayout | None:
    """Return the layout of a conversation's worktree, if it has one."""
    try:
        return WorktreeLayout(**json.loads((conversation / _RECORD).read_bytes())) if conversation else None
    except FileNotFoundError:
        return None


def write_layout(conversation: Path, layout: WorktreeLayout | None) -> None:
    if layout:
        conversation.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_atomically(conversation / _RECORD, json.dumps(asdict(layout)).encode())
    else:
        (conversation / _RECORD).unlink(missing_ok=True)
