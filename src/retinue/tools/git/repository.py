"""Running git for a tool. A program that the repository configures runs only in a read-only sandbox."""

import os
from functools import partial
from pathlib import Path
from typing import Self

from retinue.core.output import Captured
from retinue.core.ports.sandbox import Sandbox, SandboxError
from retinue.core.ports.tools import ToolContext, ToolError
from retinue.sandbox.files.protected import repository_of
from retinue.tools import limits

_ENVIRONMENT = {
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_ALLOW_PROTOCOL": "none",  # stops the fetch where git is too old for the line above
    "GIT_TERMINAL_PROMPT": "0",
    "LC_ALL": "C",
    "RETINUE_EMPTY": "",
}
_USER_CONFIG_VARIABLES = ("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM")


class Repository:
    """Runs git at the repository's root. `pathspec` and `name_of` convert from and to workspace paths."""

    def __init__(self, context: ToolContext) -> None:
        from retinue.system.git import HARDENED

        if not (top := repository_of(context.root)):
            raise ToolError("not_a_repository", "The workspace is not in a git repository.")
        self.prefix = "" if top == context.root else f"{context.root.relative_to(top).as_posix()}/"
        self._top = top
        self._context = context
        self._sandbox: Sandbox | None = None
        self.submodules = "--ignore-submodules=dirty"
        """The option for submodules. Looking inside one runs git there, with its own settings."""
        # The work tree is named because `core.worktree` could point anywhere.
        self._argv = [_find_git(context), *HARDENED, f"--work-tree={top}"]
        self._environment = {
            name: value
            for name, value in context.environment.items()
            if not name.startswith("GIT_") or name in _USER_CONFIG_VARIABLES
        } | _ENVIRONMENT

    @classmethod
    async def open(cls, context: ToolContext) -> Self:
        """Open the repository, in the sandbox if it needs one. With none, its filters are disabled."""
        self = cls(context)
        keys = await self.fields("config", "--list", "--name-only", "-z")
        drivers = {key.rpartition(".")[0] for key in keys if key.startswith("filter.")}
        # Only the sandbox has the commits that an agent has made in its worktree.
        needs_sandbox = drivers or context.worktree or (self._top / ".gitmodules").exists()
        if needs_sandbox and await context.sandboxes.has_mounts():
            self._sandbox, self.submodules = context.sandboxes.read_only, "--ignore-submodules=none"
            return self
        for driver in drivers:
            for key in (f"{driver}.{part}" for part in ("clean", "smudge", "process", "required")):
                # `-c` would split the name at its "=".
                self._argv += [f"--config-env={key}=RETINUE_EMPTY"] if "=" in key else ["-c", f"{key}="]
        return self

    def pathspec(self, name: str, *, exclude: bool = False) -> str:
        path = self.prefix if name == "." else self.prefix + name
        magic = "literal,exclude" if exclude else "literal"
        return f":({magic}){path}" if path else "."

    def name_of(self, path: str) -> str:
        return path.removeprefix(self.prefix)

    async def run(self, *arguments: str) -> tuple[bytes, bool]:
        """Run git, and return its output and whether that is complete."""
        status, output, errors = await self._capture([*self._argv, *arguments])
        if status is None:
            raise ToolError("timeout", f"git {arguments[0]} took over {limits.GIT_SECONDS:g} s.")
        if status and (cause := errors.text().strip()[-limits.QUOTED_CHARACTERS :]):
            raise ToolError("git_failed", f"git {arguments[0]} failed: {cause}")
        if status not in (0, 1):  # a silent 1 is the answer "none"
            raise ToolError("git_failed", f"git {arguments[0]} ended with status {status}.")
        return output.start(), not output.omitted

    async def _capture(self, argv: list[str]) -> Captured:
        from retinue.system.processes import capture

        if self._sandbox:
            run = partial(self._sandbox.run, variables=_ENVIRONMENT)
        else:
            run = partial(capture, environment=self._environment, mark=self._context.run)
        try:
            return await run(
                argv,
                cwd=self._top,
                seconds=limits.GIT_SECONDS,
                limit=limits.GIT_OUTPUT_BYTES,
                interleave=False,
            )
        except SandboxError as error:
            raise ToolError("cannot_confine", f"Not run: {error}") from None

    async def line(self, *arguments: str) -> str:
        output, _ = await self.run(*arguments)
        return os.fsdecode(output).strip()

    async def fields(self, *arguments: str) -> list[str]:
        """Run git, and return its NUL-separated output as a list."""
        output, whole = await self.run(*arguments)
        if not whole:
            raise ToolError("too_large", f"git {arguments[0]} lists too much. Give a narrower `path`.")
        return os.fsdecode(output).split("\0")[:-1]


def _find_git(context: ToolContext) -> str:
    """Find git outside the workspace, which PATH can reach through `.` or a virtual environment."""
    for folder in os.get_exec_path(context.environment):
        git = Path(os.path.realpath(folder), "git")
        inside = git.is_relative_to(context.root) or Path(os.path.realpath(git)).is_relative_to(context.root)
        if os.path.isabs(folder) and not inside and os.path.isfile(git) and os.access(git, os.X_OK):
            return str(git)
    raise ToolError("program_not_found", "git is not installed outside the workspace, or not on PATH.")
