"""The interface between the gate and a tool."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from msgspec import Struct

from retinue.core.permissions.effects import Effect, FileVersion
from retinue.core.permissions.policy import DEFAULT_POLICY, Policy
from retinue.core.ports.sandbox import Sandboxes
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
    """A call would change a generated file by hand.

    Finding the file's origin is too slow for `Tool.plan`, so the gate adds that to the message.
    """

    def __init__(self, path: str, passages: Sequence[Passage]) -> None:
        self.path = path
        self.passages = passages
        self.reason = f"Not changed: {path} is generated, so it may not be changed by hand."
        advice = "Change the schema, or the generator (`retinue generators clone NAME`), and generate again."
        super().__init__("generated_file", f"{self.reason} {advice}")


class Output(Struct, frozen=True):
    """What a tool returns. `error` is a stable code if the call failed."""

    text: str
    error: str | None = None
    seen: FileVersion | None = None
    """The version of a file that the model now knows, having read or written it."""
    notes: tuple[str, ...] = ()
    """The parts of the text that the user must see too."""


class Action(Struct, frozen=True):
    """A call that has been checked and has done nothing yet."""

    effect: Effect
    perform: Callable[[], Awaitable[Output]] | None
    """The function that makes the call, or None if another program will.

    It yields to the event loop during anything slow, and cleans up when it is cancelled.
    """
    preview: Callable[[], str] | None = None
    """A function that returns what a person needs besides the summary to approve the call, such as a diff."""
    backup: bytes | None = None
    """The content that `effect.change` replaces, kept for undo."""


class Codegen(Protocol):
    """Plans the calls of the tools that need the code generator."""

    def generate(self, api: str, *, check: bool) -> Action:
        """Plan the generation of one API, or of all if `api` is empty."""
        ...

    def trace_file(self, path: str, line: int) -> Action:
        """Plan a look-up of where a generated line came from. Line 0 stands for the whole file."""
        ...

    def trace_model(self, name: str) -> Action:
        """Plan a look-up of the code that was generated from a model of the schema."""
        ...


class ToolContext(Struct, frozen=True, kw_only=True):
    """What a tool may know about the run that calls it."""

    run: str
    root: Path
    """The resolved folder that the run's tools work in."""
    private: tuple[Path, ...]
    """Retinue's own folders, resolved. No tool reads or writes them, even inside the workspace."""
    environment: Mapping[str, str]
    """The whole environment for child processes. It holds no secrets."""
    seen: Mapping[str, str]
    """The digest of each file as the model last read or wrote it."""
    may_read: Callable[[str], bool]
    """Returns whether the policy lets a relative path be read with no further approval."""
    artifact: Callable[[str], bytes | None]
    """Returns a large result of this conversation by its id."""
    sandboxes: Sandboxes
    hidden_in: Callable[[str], str | None] = lambda _: None
    """Returns a placeholder that a text holds in place of a secret, if there is one."""
    holds_secret: Callable[[bytes], bool] = lambda _: False
    """Returns whether a file's content holds a secret that is hidden from the model."""
    is_ruled_out: Callable[[Effect], bool] = lambda _: False
    """Returns whether a deny rule matches an effect."""
    worktree: Path | None = None
    """The run's own worktree, resolved. It lies in one of the private folders, and contains `root`."""
    cache: Path = Path("/dev/null")
    """Retinue's cache folder. The default is a path in which nothing can be stored."""
    policy: Policy = DEFAULT_POLICY
    call: str = ""
    """The id of the call that is being planned."""
    delegate: Callable[[str, str, str], Action] | None = None
    """Plans a child run, given the call's id, an agent and a prompt."""
    codegen: "Callable[[ToolContext], Codegen] | None" = None


class Tool(Protocol):
    """Something that a model can call. It only plans its calls, and the gate performs them."""

    @property
    def spec(self) -> ToolSpec:
        """The tool's name, description and parameters, as the model sees them."""
        ...

    def plan(self, arguments: dict[str, Any], context: ToolContext) -> Action:
        """Check the call, quickly and with no side effect, or raise `ToolError`.

        The gate plans again after an approval and acts only if the effect is the same.
        """
        ...
