"""What a call would do, in the terms that policy, people and recovery need."""

from enum import StrEnum

from msgspec import Struct

SEND = "send"
"""The tool in the effect of handing a prompt to another program."""
DELEGATE = "delegate"
API_CALL = "api_call"
"""The tool in the effect of every call to an API. A name that a schema chose could pass for another."""
QUESTIONS = {"ask_user": "input", "blocked": "blocked"}
"""The tools that only a person can finish, with the reason that each parks a run for."""
START = "start:"
"""Begins both the tool and the call's id in the effect of starting an MCP server."""


class Capability(StrEnum):
    READ = "read"
    WRITE = "write"
    EXEC = "exec"
    NETWORK = "network"
    EXTERNAL = "external"
    DELEGATE = "delegate"


class FileVersion(Struct, frozen=True):
    path: str
    digest: str


class FileChange(Struct, frozen=True):
    """A file's digests around a write. `before` is None for a new file, and `after` empty for none."""

    path: str
    before: str | None
    after: str


class HttpRequest(Struct, frozen=True, omit_defaults=True):
    """As it is sent, but for credentials."""

    method: str
    origin: str
    path: str
    query: str = ""
    operation: str = ""
    """The name that the schema chose. It can be denied, and allows nothing."""
    is_query: bool = False
    """Whether it holds a GraphQL query."""

    @property
    def url(self) -> str:
        return f"{self.origin}{self.path}{self.query and '?'}{self.query}"


class Effect(Struct, frozen=True, omit_defaults=True):
    """An approval holds for an equal effect only."""

    tool: str
    summary: str
    """One line for a person, such as `edit src/shop.py`."""
    capabilities: tuple[Capability, ...]
    path: str | None = None
    """Relative to the workspace, with symlinks resolved."""
    argv: tuple[str, ...] | None = None
    request: HttpRequest | None = None
    change: FileChange | None = None
    caution: str | None = None
    """Why to ask even where the capability is allowed."""
    parts: "tuple[Effect, ...]" = ()
    """Where one call does several things, the policy judges each of these instead."""
    digest: str | None = None
    """Of whatever else the person is shown, so that an approval holds for that too."""
    unconfined: str | None = None
    """Of a command, what confinement is missing and why. It is shown, and decides nothing."""
    repeatable: bool = False
    """A command that its run makes again and again anyway, so also after a crash."""

    @property
    def leaves_traces(self) -> bool:
        """Whether it may leave files or a provider's session on its host."""
        return self.tool == SEND or not {Capability.WRITE, Capability.EXEC}.isdisjoint(self.capabilities)

    @property
    def harmless(self) -> bool:
        """Whether it changes nothing, so that it cannot matter if it ran."""
        if self.request:
            return Capability.EXTERNAL not in self.capabilities
        return self.tool != SEND and all(capability is Capability.READ for capability in self.capabilities)
