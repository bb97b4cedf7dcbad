"""The `[providers.NAME]` tables."""

import re
from collections.abc import Iterator
from typing import Annotated, Literal, TypeAlias

from msgspec import Meta, Struct

from retinue.core.permissions.effects import Capability
from retinue.core.settings.access import SandboxAccess


class PaneHooks(Struct, frozen=True, forbid_unknown_fields=True):
    """The program's own names for each kind of hook event."""

    start: tuple[str, ...] = ()
    prompt: tuple[str, ...] = ()
    dialog: tuple[str, ...] = ()
    progress: tuple[str, ...] = ()
    answer: tuple[str, ...] = ()
    interrupt: tuple[str, ...] = ()
    exit: tuple[str, ...] = ()


class PayloadFields(Struct, frozen=True, forbid_unknown_fields=True):
    """The key under which a hook's JSON holds each value. A dot separates nested keys."""

    event: str = "event"
    session: str = "session"
    prompt: str = "prompt"
    reply: str = "reply"


class PaneSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """A `[providers.NAME.pane]` table."""

    command: tuple[str, ...]
    """The program's command. `{hook}` and `{mcp}` stand for shell commands, here and in `env_values`."""
    input: str
    """The prompt that the program shows before typed text."""
    resume: tuple[str, ...] = ()
    env_values: dict[str, str] = {}
    folded: str = ""
    """A regular expression for what the program shows in place of a long paste."""
    hooks: PaneHooks = PaneHooks()
    fields: PayloadFields = PayloadFields()

    def problems(self) -> Iterator[tuple[str, str]]:
        """Yield each invalid key with its problem."""
        if not (self.command and self.command[0]) or "\0" in "".join(self.command):
            yield "command", "this is not a command."
        if not self.input.strip():
            yield "input", "this takes what the program shows before typed text, such as `> `."
        if self.resume and ("{session}" not in "".join(self.resume) or "\0" in "".join(self.resume)):
            yield "resume", "this takes arguments, of which one holds `{session}`."
        if not all(name.isidentifier() and "\0" not in value for name, value in self.env_values.items()):
            yield "env_values", "this takes variables' names, and values without NUL."
        if self.resume and not (self.hooks.prompt or self.hooks.answer):
            yield "resume", "a session is known only from a `prompt` or `answer` hook, and there is neither."
        try:
            re.compile(self.folded)
        except (re.error, OverflowError, RecursionError) as error:
            yield "folded", f"this is not a regular expression: {error}."


PROVIDER_ID = r"\A[a-z0-9-]{1,64}\Z"
ProviderId: TypeAlias = Annotated[str, Meta(pattern=PROVIDER_ID)]
_Seconds: TypeAlias = Annotated[float, Meta(gt=0, le=1e6)]


class ProviderSettings(SandboxAccess, frozen=True, forbid_unknown_fields=True):
    """A `[providers.NAME]` table."""

    command: tuple[str, ...] = ()
    protocol: Literal["acp", "command"] | None = None
    description: str = ""
    env: tuple[str, ...] = ()
    """The names of further variables to pass to the program, as they are."""
    auth: Literal["key", "login"] | None = None
    """What a built-in program pays with, where it could use either."""
    asks: bool = False
    """Whether the user vouches that this ACP agent asks before every call."""
    capabilities: tuple[Capability, ...] | None = None
    """Everything that a plain command may do. None means that it may do anything."""
    start_seconds: _Seconds | None = None
    silence_seconds: _Seconds | None = None
    pane: PaneSettings | None = None
