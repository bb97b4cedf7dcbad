"""What a call would do, in the terms that policy, people and recovery need."""

from enum import StrEnum

from msgspec import Struct

SEND = "send"
"""The tool name in the effect of sending a prompt to another agent program."""
DELEGATE = "delegate"
API_CALL = "api_call"
"""The tool name in the effect of every API call. A name from a schema could imitate another tool's."""
QUESTIONS = {"ask_user": "input", "blocked": "blocked"}
"""The tools that only a person can finish, each with the reason that it parks a run with."""
SERVER_START = "start:"
"""The prefix of both the tool name and the call id in the effect of starting an MCP server."""
CONNECT = "connect:"
"""The tool name in the effect of a connection through the sandbox's proxy, and the prefix of its call id."""
UNDO = "undo:"
"""The call id in the snapshot of an undo or a rewind."""


class Capability(StrEnum):
    """A kind of action that a policy allows, denies or asks about."""

    READ = "read"
    WRITE = "write"
    EXEC = "exec"
    NETWORK = "network"
    EXTERNAL = "external"
    DELEGATE = "delegate"


class FileVersion(Struct, frozen=True):
    """A file's path, and the digest of its content at one moment."""

    path: str
    digest: str


class FileChange(Struct, frozen=True):
    """A file's digests before and after a write.

    `before` is None for a new file, and `after` is empty for a deleted one.
    """

    path: str
    before: str | None
    after: str


class HttpRequest(Struct, frozen=True, omit_defaults=True):
    """An HTTP request as it is sent, without its credentials."""

    method: str
    origin: str
    path: str
    query: str = ""
    operation: str = ""
    """The operation's name in the schema. A deny rule can match it, but an allow rule cannot."""
    is_query: bool = False
    """Whether the request holds a GraphQL query."""

    @property
    def url(self) -> str:
        url = self.origin + self.path
        return f"{url}?{self.query}" if self.query else url


class Effect(Struct, frozen=True, omit_defaults=True):
    """A description of what a call would do. An approval is valid only for an equal effect."""

    tool: str
    summary: str
    """One line for a person, such as `edit src/shop.py`."""
    capabilities: tuple[Capability, ...]
    path: str | None = None
    """The file or folder that is affected, relative to the workspace and with symlinks resolved."""
    argv: tuple[str, ...] | None = None
    request: HttpRequest | None = None
    host: str | None = None
    """The `HOST:PORT` that is connected to."""
    change: FileChange | None = None
    caution: str | None = None
    """A reason to ask for approval even where the capability is allowed."""
    parts: "tuple[Effect, ...]" = ()
    """The separate effects of a call that does several things. The policy judges these instead."""
    digest: str | None = None
    """The digest of anything else that the person is shown, so that an approval covers that too."""
    unconfined: str | None = None
    """Why a command is not confined. It is only shown, and decides nothing."""
    repeatable: bool = False
    """Whether this is a command that its run repeats anyway, so that it can run again after a crash."""

    @property
    def leaves_traces(self) -> bool:
        """Whether the call may leave files or a provider's session on its host."""
        return self.tool == SEND or not {Capability.WRITE, Capability.EXEC}.isdisjoint(self.capabilities)

    @property
    def harmless(self) -> bool:
        """Whether the call changes nothing, so that it does not matter whether it ran."""
        if self.request:
            return Capability.EXTERNAL not in self.capabilities
        return self.tool != SEND and all(capability is Capability.READ for capability in self.capabilities)


def connection_effect(host: str) -> Effect:
    """Return the effect of connecting to `HOST:PORT` from a sandbox."""
    return Effect(CONNECT, f"connect to {host}", (Capability.NETWORK,), host=host)
