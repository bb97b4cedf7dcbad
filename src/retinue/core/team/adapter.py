"""The interface to an agent program in a pane: starting it, parsing its hooks and reading its input box."""

from collections.abc import Mapping, Sequence
from enum import StrEnum
from pathlib import Path
from typing import Any, Protocol

from msgspec import Struct

from retinue.core.runs.usage import Usage
from retinue.core.team.panes import Screen


class LaunchConfig(Struct, frozen=True, kw_only=True):
    """The command, hook and MCP server that one launch of a program is given."""

    command: Sequence[str]
    arguments: Sequence[str]
    """The user's own arguments for the program."""
    hook: Sequence[str]
    """The hook's command.

    It reads a payload from standard input or one more argument, and may print a reply.
    """
    server: Sequence[str]
    """The command of Retinue's MCP server."""
    variables: Sequence[str]
    """The names of the variables that the hook and the server must inherit."""
    environ: Mapping[str, str]
    folder: Path
    """The member's private folder, for files that the launch needs."""
    session: str | None
    """The exact session to reopen. It is None on a first launch, and empty on a later one with no session."""


class LaunchCommand(Struct, frozen=True):
    """The command line that starts the program, and the variables to add to its environment."""

    argv: Sequence[str]
    variables: Mapping[str, str] = {}


class HookEventKind(StrEnum):
    """What a hook reports, independent of the program."""

    START = "start"
    """A session begins, is resumed or is cleared. The program is idle."""
    COMPACTED = "compacted"
    """The context was compacted. This says nothing about whether the program is busy."""
    PROMPT = "prompt"
    DIALOG = "dialog"
    PROGRESS = "progress"
    """The turn is continuing, so any dialog has closed."""
    ANSWER = "answer"
    """A turn ended normally."""
    BREAK = "break"
    """A turn ended with an interrupt or an error, or the program says that it is idle."""
    EXIT = "exit"


class HookEvent(Struct, frozen=True):
    """The parsed payload of one hook."""

    kind: HookEventKind
    session: str
    prompt: str | None = None
    """The prompt as it was pasted, without the program's wrapping.

    An `ANSWER` event has it only if no hook reports prompts.
    """
    reply: str | None = None
    """The turn's last message, if it is known exactly."""
    was_continued: bool = False
    """Whether the turn that ends had been continued by a hook's answer."""
    can_continue: bool = False
    """Whether this hook's answer can continue the turn."""
    can_remind: bool = False
    """Whether this hook's answer can add text to the model's context."""
    usage: Usage | None = None
    """The turn's usage, if the program reports it."""


class InputBox(Struct, frozen=True):
    """The program's box for prompts, as it appears on the screen."""

    text: str
    """The text in the box, without the placeholder. Its white space may come from the screen's layout."""
    is_folded: bool = False
    """Whether the box holds only the program's marker for one long paste."""
    is_busy: bool = False
    """Whether the screen shows a turn in progress. This is used only if no hook reports turns."""


class PaneAdapter(Protocol):
    """The interface of a provider's `pane` module. Every hook imports that module, so it imports little."""

    REPORTS_START: bool
    """Whether a hook reports the session at launch, before any prompt."""
    SETTLING_SECONDS: float
    """The seconds after start-up during which the program may drop input."""
    PAUSE_SECONDS: float
    """The seconds to wait between a paste and its Enter."""

    def launch(self, config: LaunchConfig, /) -> LaunchCommand:
        """Return the command that starts the program.

        Raise `UsageError` for arguments that would disable the hook or server, or choose another session.
        """
        ...

    def is_program(self, argv: Sequence[str], /) -> bool:
        """Return whether a process with this command line is the program."""
        ...

    def parse_hook(self, payload: Mapping[str, Any], /) -> HookEvent | None:
        """Parse a hook's payload.

        Return None if it is not about the conversation on the screen, as for a subagent or a title.
        """
        ...

    def answer(self, payload: Mapping[str, Any], reminder: str | None, continuation: str | None, /) -> str:
        """Return what the hook prints to pass a reminder or a continuation to the program.

        At least one of the two is given, and only if the hook's event said that it is supported.
        """
        ...

    def input_box(self, screen: Screen, /) -> InputBox | None:
        """Return the box for prompts, or None if keys would go to a dialog, a menu or a shell mode."""
        ...
