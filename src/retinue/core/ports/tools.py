"""The port between the gate and a tool."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from msgspec import Struct

from retinue.core.permissions.effects import Effect, FileVersion
from retinue.core.permissions.policy import DEFAULT_POLICY, Policy, SandboxSettings
from retinue.core.runs.transcript import ToolSpec

GENERATE = "generate"


class ToolError(Exception):
    """A failure that goes back to the model as an observation. `message` tells it how to recover."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code
        self.message = message


class Passage(NamedTuple):
    """Text that a call would replace, and where in it the change begins."""

    text: str
    offset: int = 0


class GeneratedFileError(ToolError):
    """Finding where the file came from is too slow for a plan, so the gate adds that."""

    def __init__(self, path: str, passages: Sequence[Passage]) -> None:
        self.path, self.passages = path, passages
        self.reason = f"Not changed: {path} is generated, so it may not be changed by hand."
        advice = "Change the schema, or the generator (`retinue generators clone NAME`), and generate again."
        super().__init__("generated_file", f"{self.reason} {advice}")


class Output(Struct, frozen=True):
    text: str
    error: str | None = None
    seen: FileVersion | None = None
    """The file that the model now knows, having read or written it."""
    notes: tuple[str, ...] = ()
    """What of the text the user must see too."""


class Action(Struct, frozen=True):
    """A call that has been checked and has done nothing yet."""

    effect: Effect
    perform: Callable[[], Awaitable[Output]] | None
    """Acts. It yields to the event loop during anything slow, and cleans up when cancelled.

    None where another program acts.
    """
    preview: Callable[[], str] | None = None
    """What a person needs beyond the summary to approve it, such as a diff."""
    backup: bytes | None = None
    """The content that `effect.change` replaces, kept for undo."""


class Codegen(Protocol):
    """Plans what the generator's host does for a tool."""

    def generate(self, api: str, *, check: bool) -> Action:
        """Every API, where none is named."""
        ...

    def trace_file(self, path: str, line: int) -> Action:
        """Line 0 is the whole file."""
        ...

    def trace_model(self, name: str) -> Action: ...


class ToolContext(Struct, frozen=True, kw_only=True):
    """What a tool may know about the run that calls it."""

    run: str
    root: Path
    """The workspace, resolved."""
    private: tuple[Path, ...]
    """Retinue's own folders, resolved. No tool reads or writes them, even inside the workspace."""
    environment: Mapping[str, str]
    """The whole environment for child processes. It holds no secrets."""
    seen: Mapping[str, str]
    """The digest of each file as the model last read or wrote it."""
    may_read: Callable[[str], bool]
    """Whether the policy lets a relative path be read with no further approval."""
    artifact: Callable[[str], bytes | None]
    """A large result of this conversation, by id."""
    is_ruled_out: Callable[[Effect], bool] = lambda _: False
    """Whether a deny rule names it."""
    workspace: str | None = None
    """The folder or URL that the user's settings know it by, if that is not `root`."""
    worktree: Path | None = None
    """The run's own, resolved. It lies in one of the private folders, and `root` is in it."""
    clone: Path | None = None
    """On a worker, git's files for the worktree. They lie in a private folder too."""
    cache: Path = Path("/dev/null")  # Retinue's cache folder. By default nothing can be kept.
    policy: Policy = DEFAULT_POLICY
    confinement: SandboxSettings = SandboxSettings()
    call: str = ""
    delegate: Callable[[str, str, str], Action] | None = None
    """Plans a child run, given the call's id, an agent and a prompt."""
    codegen: "Callable[[ToolContext], Codegen] | None" = None


class Tool(Protocol):
    @property
    def spec(self) -> ToolSpec: ...

    def plan(self, arguments: dict[str, Any], context: ToolContext) -> Action:
        """Check the call, quickly and with no side effect, or raise `ToolError`.

        The gate plans again after an approval and acts only if the effect is the same.
        """
        ...
