"""A request for a person's approval of one effect, and their verdict."""

from typing import Literal, TypeAlias

from msgspec import Struct

from retinue.core.permissions.effects import Effect

Scope: TypeAlias = Literal["once", "conversation", "workspace"]


class Approval(Struct, frozen=True, kw_only=True):
    """A call that waits for a person's approval."""

    id: str
    run: str
    call: str
    effect: Effect
    preview: str = ""
    """What the person is shown: a diff, or the call's arguments."""
    rule: str | None = None
    """The allow rule that approving for the conversation or the workspace would add."""


class Verdict(Struct, frozen=True):
    """A person's answer to an approval."""

    approved: bool
    scope: Scope = "once"
    """How far an approval applies. Any scope but `once` also adds the approval's rule."""
    message: str | None = None
    """The text that is passed to the model with a denial."""
