"""Members of the team, and the evidence that ties each to a pane."""

from datetime import datetime
from enum import StrEnum

from msgspec import Struct

from retinue.core.team.panes import PaneAddress

PANE = "pane"
"""The provider of every request to a member."""
MEMBER_VARIABLE = "RETINUE_MEMBER"
"""A launched agent's processes inherit it. It can deny them something, and never proves who they are."""


class Process(Struct, frozen=True):
    """With its start, since an id alone is reused."""

    pid: int
    started: str
    boot: str
    namespace: str


class PaneBinding(Struct, frozen=True, kw_only=True):
    """A member's binding to a pane."""

    host: str
    place: PaneAddress
    incarnation: str
    marker: str
    root: Process
    """What the pane was started with."""
    process: Process
    """The member is this and all below it: the launched agent, or the root of an adopted pane."""
    taken: datetime
    is_adopted: bool = False
    secret_names: tuple[str, ...] | None = None
    """Of the launch's variables that hold credentials. They spare a hook reading the settings."""


class Presence(StrEnum):
    ACTIVE = "active"
    OFFLINE = "offline"
    UNKNOWN = "unknown"


class Activity(StrEnum):
    IDLE = "idle"
    WORKING = "working"
    DIALOG = "dialog"
    UNKNOWN = "unknown"


class DeliveryStep(StrEnum):
    """How far a letter has come."""

    PASTING = "pasting"
    ENTERED = "entered"
    CONTINUED = "continued"
    """It was a hook's answer."""
    CONFIRMED = "confirmed"
    DOUBTED = "doubted"


class Delivery(Struct, frozen=True, kw_only=True):
    """The letter that was last handed to a member, until the turn that it began is over."""

    request: str | None
    """None for a notice."""
    fingerprint: str
    sent: datetime
    step: DeliveryStep
    is_mixed: bool = False
    """Whether something else joined the turn, so that its last message proves nothing."""


class TeamMember(Struct, frozen=True, kw_only=True):
    id: str
    name: str
    role: str = ""
    notes: str = ""
    status: str = ""
    """In its own words."""
    saved: bool = False
    has_left: bool = False
    """A temporary member whose agent has ended. It is kept for `resume` until its name is taken."""
    provider: str | None = None
    arguments: tuple[str, ...] = ()
    folder: str
    branch: str | None = None
    """Of its own worktree."""
    seat: PaneBinding | None = None
    activity: Activity = Activity.UNKNOWN
    since: datetime
    """When the activity began."""
    heard: datetime | None = None
    """When a hook last spoke from this seat."""
    reports_prompts: bool = False
    speaker: Process | None = None
    """The process that runs its hooks, which tells them from those of an agent that it has started."""
    turn: Delivery | None = None
    continuations: int = 0
    """Letters in a row that were a hook's answer."""
    needs_reminder: bool = False


class Stage(StrEnum):
    """How far a request has come. Only `unsent` is ever delivered."""

    UNSENT = "unsent"
    SENT = "sent"
    READ = "read"
    REMINDED = "reminded"


def folded(name: str) -> str:
    """What names are compared by."""
    if name.isascii():
        return name.lower()
    from unicodedata import normalize

    return normalize("NFKC", normalize("NFKC", name).casefold())
