"""Git for a sync. No hook runs, since an agent may have written it."""

import os
import subprocess
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path

from retinue.core.errors import RetinueError
from retinue.services.sync.limits import GIT_COMMAND_SECONDS

_SETTINGS = ("core.hooksPath=/dev/null", "core.fsmonitor=", "user.useConfigOnly=true")
_LOCATED = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")  # as they are set inside a git hook


class Git:
    """It runs in one folder, and takes every path literally."""

    def __init__(self, folder: Path, environ: Mapping[str, str]) -> None:
        self.folder = folder
        self._environ = {name: value for name, value in environ.items() if name not in _LOCATED}
        self._environ["PATH"] = os.pathsep.join(filter(os.path.isabs, os.get_exec_path(environ)))

    def __call__(self, *arguments: str, given: bytes = b"", index: str | None = None) -> bytes:
        settings = (word for setting in _SETTINGS for word in ("-c", setting))
        try:
            done = subprocess.run(
                ["git", "--literal-pathspecs", "--no-optional-locks", *settings, *arguments],
                cwd=self.folder,
                env=self._environ | ({"GIT_INDEX_FILE": index} if index else {}),
                input=given,
                capture_output=True,
                timeout=GIT_COMMAND_SECONDS,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise RetinueError("git_failed", f"git cannot be run in {self.folder}: {error}.") from error
        if done.returncode:
            cause = done.stderr.decode(errors="replace").strip()
            raise RetinueError("git_failed", f"git {arguments[0]} failed: {cause}")
        return done.stdout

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
