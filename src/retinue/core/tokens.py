"""Who may do what through the server."""

from datetime import datetime
from enum import StrEnum
from typing import Literal

from msgspec import Struct


class TokenScope(StrEnum):
    READ = "read"
    RUN = "run"
    """To start, answer and stop runs under the policy, and to generate."""
    APPROVE = "approve"
    """To decide what the policy leaves to a person."""


class Token(Struct, frozen=True, kw_only=True):
    """All but its secret, of which only a hash is kept."""

    id: str
    name: str
    kind: Literal["token", "link", "session"] = "token"
    scopes: tuple[TokenScope, ...]
    """Each includes `read`."""
    workspaces: tuple[str, ...] | None
    """Their ids. None is all."""
    parent: str | None = None
    """For a browser's session, the token that it signed in with."""
    created: datetime
    expires: datetime | None = None

    def may(self, right: TokenScope) -> bool:
        return right is TokenScope.READ or right in self.scopes

    def reaches(self, workspace: str) -> bool:
        return self.workspaces is None or workspace in self.workspaces
