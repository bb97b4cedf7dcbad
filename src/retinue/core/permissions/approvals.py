"""A question to a person about one effect, and the answer."""

from typing import Literal, TypeAlias

from msgspec import Struct

from retinue.core.permissions.effects import Effect

Scope: TypeAlias = Literal["once", "conversation", "workspace"]


class Approval(Struct, frozen=True, kw_only=True):
    """A call that waits for a person."""

    id: str
    run: str
    call: str
    effect: Effect
    preview: str = ""
    """A diff, or the call's arguments."""
    rule: str | None = None
    """What approving for the conversation or the workspace would allow."""


class Verdict(Struct, frozen=True):
    """A person's answer to an approval."""

    approved: bool
    scope: Scope = "once"
    """Beyond `once`, the approval's rule is allowed too."""
    message: str | None = None
    """For the model, with a denial."""
