"""Runs git for a sync or a task. Git hooks never run, since an agent may have written them."""

import os
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path

from retinue.core.errors import RetinueError
from retinue.system.git import run_git

_OPTIONS = ("--literal-pathspecs", "--no-optional-locks", "-c", "user.useConfigOnly=true")


class Git:
    """Runs git in one folder, and takes every path literally."""

    def __init__(self, folder: Path, environ: Mapping[str, str]) -> None:
        self.folder = folder
        self._environ = environ

    def __call__(self, *arguments: str, given: bytes = b"", index: str | None = None) -> bytes:
        argv = [*_OPTIONS, *arguments]
        variables = {"GIT_INDEX_FILE": index} if index else {}
        return run_git(self._environ, self.folder, argv, variables, given=given)

    def line(self, *arguments: str, given: bytes = b"", index: str | None = None) -> str:
        """Run a command, and return its output without the final newline."""
        return os.fsdecode(self(*arguments, given=given, index=index)).removesuffix("\n")

    def fields(self, command: str, *arguments: str, index: str | None = None) -> list[str]:
        """Run a command with `-z`, and return the fields of its output."""
        return self.line(command, "-z", *arguments, index=index).split("\0")[:-1]

    def query(self, *arguments: str) -> str | None:
        """Run a query and return its output, or None if it fails, which is how git says no."""
        try:
            return self.line(*arguments)
        except RetinueError:
            return None

    @cached_property
    def prefix(self) -> str:
        """The folder's path within its repository."""
        return self.line("rev-parse", "--show-prefix")

    def at_top(self) -> "Git":
        return Git(Path(self.line("rev-parse", "--show-toplevel")), self._environ)

    def head(self) -> str | None:
        return self.query("rev-parse", "--verify", "HEAD")

    def visible_files(self) -> list[str]:
        """Return the files below the folder that are tracked or not ignored."""
        return self.fields("ls-files", "--cached", "--others", "--exclude-standard")


def null_terminated(fields: Iterable[str]) -> bytes:
    """Encode fields as git reads them with `-z`."""
    return b"".join(os.fsencode(field) + b"\0" for field in fields)
