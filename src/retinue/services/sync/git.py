"""Git for a sync. No hook runs, since an agent may have written it."""

import os
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path

from retinue.core.errors import RetinueError
from retinue.services.sync.limits import GIT_COMMAND_SECONDS
from retinue.system.git import run_git

_OPTIONS = ("--literal-pathspecs", "--no-optional-locks", "-c", "user.useConfigOnly=true")


class Git:
    """It runs in one folder, and takes every path literally."""

    def __init__(self, folder: Path, environ: Mapping[str, str]) -> None:
        self.folder = folder
        self._environ = environ

    def __call__(self, *arguments: str, given: bytes = b"", index: str | None = None) -> bytes:
        words, variables = [*_OPTIONS, *arguments], {"GIT_INDEX_FILE": index} if index else {}
        return run_git(self._environ, self.folder, words, variables, given=given, seconds=GIT_COMMAND_SECONDS)

    def line(self, *arguments: str, given: bytes = b"", index: str | None = None) -> str:
        return os.fsdecode(self(*arguments, given=given, index=index)).removesuffix("\n")

    def fields(self, command: str, *arguments: str, index: str | None = None) -> list[str]:
        return self.line(command, "-z", *arguments, index=index).split("\0")[:-1]

    def answer(self, *arguments: str) -> str | None:
        """None where git says no, which it does by failing."""
        try:
            return self.line(*arguments)
        except RetinueError:
            return None

    @cached_property
    def prefix(self) -> str:
        """The folder's place in its repository."""
        return self.line("rev-parse", "--show-prefix")

    def at_top(self) -> "Git":
        return Git(Path(self.line("rev-parse", "--show-toplevel")), self._environ)

    def head(self) -> str | None:
        return self.answer("rev-parse", "--verify", "HEAD")

    def visible_files(self) -> list[str]:
        """Those below the folder that are tracked, or not ignored."""
        return self.fields("ls-files", "--cached", "--others", "--exclude-standard")


def terminated(fields: Iterable[str]) -> bytes:
    """As git reads them with -z."""
    return b"".join(os.fsencode(field) + b"\0" for field in fields)
