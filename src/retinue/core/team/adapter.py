"""What a provider's driver knows of its program in a pane: how to start it, hear it and see its input box."""

from collections.abc import Mapping, Sequence
from enum import StrEnum
from pathlib import Path
from typing import Any, Protocol

from msgspec import Struct

from retinue.core.runs.usage import Usage
from retinue.core.team.panes import Screen


class LaunchConfig(Struct, frozen=True, kw_only=True):
    """What one launch connects the program to."""

    command: Sequence[str]
    arguments: Sequence[str]
    """The user's own."""
    hook: Sequence[str]
    """It reads a payload on standard input, or else as one further argument, and may print an answer."""
    server: Sequence[str]
    """Retinue's MCP server."""
    variables: Sequence[str]
    """The names of those that the hook and the server must inherit."""
    environ: Mapping[str, str]
    folder: Path
    """Private to the member, for files that the launch needs."""
    session: str | None
    """The conversation to reopen, exactly. None is a first launch, and empty a later one with none."""


class LaunchCommand(Struct, frozen=True):
    argv: Sequence[str]
    variables: Mapping[str, str] = {}


class HookEventKind(StrEnum):
    START = "start"
    """A session begins, is resumed or is cleared. The program is idle."""
    COMPACTED = "compacted"
    """It says nothing of activity."""
    PROMPT = "prompt"
    DIALOG = "dialog"
    PROGRESS = "progress"
    """The turn goes on, so a dialog has closed."""
    ANSWER = "answer"
    """A turn ends as it should."""
    BREAK = "break"
    """A turn ends by an interrupt or an error, or the program says that it is idle."""
    EXIT = "exit"


class HookEvent(Struct, frozen=True):
    """What a hook reports."""

    moment: HookEventKind
    session: str
    prompt: str | None = None
    """As pasted, without the program's wrapping. An answer has it only where no hook reports prompts."""
    reply: str | None = None
    """The turn's last message, if it is known exactly."""
    was_continued: bool = False
    """Whether a hook's answer continued the turn that ends."""
    can_continue: bool = False
    """Whether this hook's answer can."""
    can_remind: bool = False
    """Whether this hook's answer can add to what the model knows."""
    usage: Usage | None = None
    """Of the turn, where it is given."""


class InputBox(Struct, frozen=True):
    text: str
    """What is typed there, without the placeholder. Its white space may be the screen's."""
    is_folded: bool = False
    """Whether all that it holds is the program's token for one long paste."""
    is_busy: bool = False
    """Whether the screen looks as if a turn is under way. It counts only where no hook reports turns."""


class PaneAdapter(Protocol):
    """A provider's `pane` module. A hook imports it, so it imports little."""

    GREETS: bool
    """Whether a hook reports the session at launch, before any prompt."""
    SETTLING_SECONDS: float
    """After that, in which it may still lose what is typed."""
    PAUSE_SECONDS: float
    """Between a paste and its Enter."""

    def launch(self, config: LaunchConfig, /) -> LaunchCommand:
        """Raises `UsageError` for arguments that would undo the wiring or choose another conversation."""
        ...

    def is_program(self, argv: Sequence[str], /) -> bool:
        """Whether a process with this command line is the program."""
        ...

    def parse_hook(self, payload: Mapping[str, Any], /) -> HookEvent | None:
        """None for what is not about the conversation on the screen, such as a subagent or a title."""
        ...

    def answer(self, payload: Mapping[str, Any], reminder: str | None, continuation: str | None, /) -> str:
        """What the hook prints. At least one of the two is given, and the signal said that it can be."""
        ...

    def input_box(self, screen: Screen, /) -> InputBox | None:
        """None unless keys would go to the box for prompts: at a dialog, a menu, or in a shell mode."""
        ...
