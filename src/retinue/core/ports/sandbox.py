"""The interface between a sandbox and whatever starts processes in it."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Protocol

from msgspec import Struct

from retinue.core.output import Captured
from retinue.core.settings.access import SandboxAccess

if TYPE_CHECKING:
    import asyncio


class SandboxError(Exception):
    """Nothing was started, since it cannot be confined. The message gives the cause and the remedy."""


class SandboxRequest(Struct, frozen=True, kw_only=True):
    """What one program needs of its sandbox, beyond what its run's commands get."""

    table: str = ""
    """The program's table in `config.toml`, such as `mcp.github`, which hints name."""
    access: SandboxAccess = SandboxAccess()
    """What that table grants."""
    command: tuple[str, ...] = ()
    """The program's command. The files that it names can be read."""
    folder: Path | None = None
    """A private folder that the program can write."""
    readable: tuple[str, ...] = ()
    """The paths that it can read, where they exist."""
    replaced: Mapping[str, str] = {}
    """The paths in its workspace that show another file or folder instead."""
    mapped: Mapping[str, str] = {}
    """The paths that show a part of `folder`."""
    ports: tuple[int, ...] = ()
    """The loopback ports of Retinue's own servers for it."""
    listens: tuple[int, ...] = ()
    """The loopback ports that it must be able to listen on, even where the sandbox allows no servers."""
    hosts: tuple[str, ...] = ()
    """The hosts of its model and its login, which are open whatever the policy says."""
    background_hosts: tuple[str, ...] = ()
    """The hosts that it tries by itself and works without. Nobody is asked about them."""
    is_server: bool = False
    """Whether it is an MCP server, which gets neither the commands' variables nor the run's callback."""
    is_read_only: bool = False
    """Whether it may write nothing that lasts, and reach no host."""


class SandboxProcess(Protocol):
    """A process in a sandbox, with pipes to its three streams."""

    stdin: "asyncio.WriteTransport"
    stdout: "asyncio.StreamReader"
    stderr: "asyncio.StreamReader"

    @property
    def returncode(self) -> int | None: ...

    async def wait(self) -> int:
        """Wait for the exit status, which is negative for a signal."""
        ...

    def signal(self, number: int) -> None:
        """Send a signal to the process's group."""
        ...


class SandboxPaths(Protocol):
    """What paths mean to a sandbox's processes, which may have a run's worktree at the repository's path."""

    def resolve(self, path: str | Path) -> str:
        """Return the real path that an absolute one leads to, where the worktree has its own path."""
        ...

    def source(self, real: str) -> str:
        """Return where a real path's content is. For a shared folder, that is in the user's checkout."""
        ...

    def redirect(self, environment: Mapping[str, str]) -> dict[str, str]:
        """Return the environment, with the paths in the user's checkout leading to the worktree instead."""
        ...


class Sandbox(Protocol):
    """What the kernel holds some of a run's processes in. It starts with the first, and they end with it.

    Starting a process raises `SandboxError`, or `OSError` if its program cannot be run.
    """

    @property
    def unconfined(self) -> str | None:
        """A sentence that says why the processes are not confined, or None if they are."""
        ...

    @property
    def paths(self) -> SandboxPaths: ...

    async def shown(self, real: Path) -> Path:
        """Return the path by which processes know a real one. In a worktree, this starts the sandbox."""
        ...

    async def run(
        self,
        argv: Sequence[str],
        *,
        seconds: float,
        limit: int,
        variables: Mapping[str, str] = {},
        cwd: Path | None = None,
        interleave: bool = True,
    ) -> Captured:
        """Run a command for at most `seconds`, keeping `limit` bytes of each stream.

        What it leaves in the background stays, unless it timed out or was cancelled.
        """
        ...

    def spawn(
        self, argv: Sequence[str], variables: Mapping[str, str]
    ) -> AbstractAsyncContextManager[SandboxProcess]:
        """Start the program that the sandbox is for. The sandbox closes when the block ends."""
        ...

    async def before_call(self) -> None:
        """Bring the guards on the workspace's files up to date, before the running program acts."""
        ...

    def after_call(self, output: str, *, has_failed: bool) -> list[str]:
        """Return notes on what the sandbox refused during a call, each with the setting that allows it."""
        ...

    async def close(self) -> None:
        """End every process in the sandbox."""
        ...

    def access_to(self, path: str) -> Literal["none", "read", "write", "private"]:
        """Return what a process can do with a real path. What it writes in a private one is not kept."""
        ...

    def hint_for(self, path: str, *, write: bool) -> str:
        """Return a sentence with the setting that would open a real path."""
        ...

    @property
    def has_survivors(self) -> bool:
        """Whether a process is still there after the sandbox was closed."""
        ...


class Sandboxes(Protocol):
    """The sandboxes of one run."""

    @property
    def commands(self) -> Sandbox:
        """The sandbox that the run's commands share."""
        ...

    @property
    def read_only(self) -> Sandbox:
        """The sandbox in which Retinue's own tools run what a repository configures."""
        ...

    async def has_mounts(self) -> bool:
        """Return whether a sandbox can show one file in place of another here."""
        ...

    def open(self, request: SandboxRequest) -> Sandbox:
        """Return a new sandbox for a program. Nothing is started yet."""
        ...
