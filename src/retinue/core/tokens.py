"""The server's access tokens and their scopes."""

from datetime import datetime
from enum import StrEnum
from typing import Literal

from msgspec import Struct


class TokenScope(StrEnum):
    """A permission that a token can have."""

    READ = "read"
    RUN = "run"
    """Allows starting, answering and stopping runs under the policy, and generating code."""
    APPROVE = "approve"
    """Allows deciding what the policy leaves to a person."""


class Token(Struct, frozen=True, kw_only=True):
    """An access token, without its secret. Only a hash of the secret is stored."""

    id: str
    name: str
    kind: Literal["token", "link", "session"] = "token"
    scopes: tuple[TokenScope, ...]
    """The token's scopes. Every scope includes `read`."""
    workspaces: tuple[str, ...] | None
    """The ids of the workspaces that the token is valid for, or None for all."""
    parent: str | None = None
    """The id of the token that a browser's session signed in with."""
    created: datetime
    expires: datetime | None = None

    def may(self, scope: TokenScope) -> bool:
        """Return whether the token has this scope."""
        return scope is TokenScope.READ or scope in self.scopes

    def reaches(self, workspace: str) -> bool:
        """Return whether the token is valid for the workspace with this id."""
        return self.workspaces is None or workspace in self.workspaces
